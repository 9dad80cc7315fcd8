"""Write the Python stubs of the .proto: `python proto/generate.py [SOURCE_ROOT]`."""

import sys
from pathlib import Path

from grpc_tools import protoc

HERE = Path(__file__).resolve().parent

root = sys.argv[1] if len(sys.argv) > 1 else HERE.parent / "service"
outputs = [f"--{kind}_out={root}" for kind in ("python", "pyi", "grpc_python")]
sys.exit(protoc.main(["protoc", f"--proto_path={HERE}", *outputs, "whatwhere/v1/whatwhere.proto"]))
