"""Run a model file with ONNX Runtime and OpenCV alone, as a program in any language can.

python examples/plain_onnxruntime.py service/whatwhere/models/default.onnx clip.mp4
"""

import json
import os
import sys
from collections import deque

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import cv2
import numpy as np
import onnxruntime

model, clip = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
metadata = json.loads(session.get_modelmeta().custom_metadata_map["whatwhere"])
window = deque(maxlen=metadata["n_tau"])

capture = cv2.VideoCapture(clip)
while (frame := capture.read()[1]) is not None:
    gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    scale = metadata["size"] / max(gray.shape)
    size = round(gray.shape[1] * scale), round(gray.shape[0] * scale)
    gray = cv2.resize(gray, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)

    still, where = session.run(["what", "where"], {"frame": gray})
    window.append(still)
    what = np.mean(window, axis=0)  # The file keeps no state: `what` is the mean over the last Nτ frames.
    print(f"{np.linalg.norm(what):.4f} {np.linalg.norm(where):.4f} {what.shape}")
