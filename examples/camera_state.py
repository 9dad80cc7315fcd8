"""Learn a camera's states from folders of examples, then print each change of state in its stream.

    python examples/camera_state.py door rtsp://camera/live

`door` holds a folder of pictures or clips for each state, such as door/open and door/shut. The source may
also be a camera number or a file. `whatwhere serve --head door.onnx` gives the same labels over gRPC.
"""

import subprocess
import sys
from pathlib import Path

import whatwhere

folder, source = sys.argv[1:]
head = f"{Path(folder).resolve().name}.onnx"
if not Path(head).exists():
    subprocess.run([sys.executable, "-m", "whatwhere_cli", "fit-head", folder, "-o", head], check=True)

state = None
for codes in whatwhere.load(head=head).extract(source, outputs=["prediction"]):
    if codes.prediction.label != state and codes.prediction.probability > 0.7:  # A doubt changes nothing.
        state = codes.prediction.label
        print(f"{codes.time:8.2f} s  {state}", flush=True)
