"""Writing a head file."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from whatwhere.atomic import replacing
from whatwhere.frames import Size
from whatwhere.head import FORMAT_VERSION
from whatwhere.model import Model
from whatwhere.onnx_file import IR_VERSION, METADATA_KEY, OPSET, describe, stamp
from whatwhere.readout import Readout


def write_head(
    path: Path,
    model: Model,
    labels: Sequence[str],
    weights: ArrayLike,
    bias: ArrayLike = 0.0,
    *,
    readout: Readout = Readout(),  # noqa: B008 (it is frozen)
    size: Size | None = None,
) -> None:
    """Write the head `softmax(weights @ features + bias)`. `weights` is (labels, features).

    >>> weights = rng.normal(size=(2, Readout().length(model.network.channels)))
    >>> write_head(Path("door.onnx"), model, ["open", "shut"], weights)
    """
    shape = len(labels), readout.length(model.network.channels)
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["features", "weights", "bias"], ["scores"], transB=1),
            helper.make_node("Softmax", ["scores"], ["probabilities"]),
        ],
        "head",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["frames", shape[1]])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["frames", shape[0]])],
        [
            numpy_helper.from_array(np.broadcast_to(weights, shape).astype(np.float32), "weights"),
            numpy_helper.from_array(np.broadcast_to(bias, shape[0]).astype(np.float32), "bias"),
        ],
    )
    file = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="whatwhere",
    )
    metadata = describe(
        "head",
        FORMAT_VERSION,
        model_hash=model.hash,
        size=model.size if size is None else size,
        labels=list(labels),
        readout=asdict(readout),
    )
    helper.set_model_props(file, {METADATA_KEY: metadata})
    with replacing(path) as partial:
        partial.write_bytes(stamp(file.SerializeToString()))
