"""What and where codes from video, in real time on a CPU.

>>> import whatwhere
>>> for codes in whatwhere.load().extract("clip.mp4"):
...     print(codes.time, codes.embedding)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from whatwhere.errors import Error, FrameError, ModelError, SourceError

if TYPE_CHECKING:
    from whatwhere.codefile import read_codes
    from whatwhere.codes import Codes, Prediction, sheet
    from whatwhere.model import Model, load
    from whatwhere.rpc.async_client import AsyncClient
    from whatwhere.rpc.client import Client
    from whatwhere.stream import Stream

__all__ = [
    "AsyncClient",
    "Client",
    "Codes",
    "Error",
    "FrameError",
    "Model",
    "ModelError",
    "Prediction",
    "SourceError",
    "Stream",
    "load",
    "read_codes",
    "sheet",
]

# ONNX Runtime reports its use to its maker unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Names are imported on first use, so that a program pays only for the libraries that it needs.
_MODULES = {
    "AsyncClient": "rpc.async_client",
    "Client": "rpc.client",
    "Codes": "codes",
    "Model": "model",
    "Prediction": "codes",
    "Stream": "stream",
    "load": "model",
    "read_codes": "codefile",
    "sheet": "codes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'whatwhere' has no attribute {name!r}")
        return getattr(import_module(f"whatwhere.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
