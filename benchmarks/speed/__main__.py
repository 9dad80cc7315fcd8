"""Time whatwhere through every interface, beside the same network as dense strided convolutions."""

import argparse
from itertools import product
from pathlib import Path

from benchmarks.speed import commands, interfaces, push
from benchmarks.speed.timing import SIZES, Case

PARTS = ["push", "window", "scaling", "interfaces", "layers", "commands"]

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds clips/, bsds500/ and weizmann/")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--models", nargs="+", default=["paper", "default", "large"])
parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
arguments = parser.parse_args()

cases = [
    Case(*case, arguments.data) for case in product(arguments.models, arguments.sizes, arguments.threads)
]
if "push" in arguments.parts:
    push.run(cases)
if "window" in arguments.parts:
    push.run_windows(Case(arguments.models[0], "640x480", 1, arguments.data))
if "scaling" in arguments.parts:
    push.run_scaling("default", arguments.data)
if "interfaces" in arguments.parts:
    interfaces.run(cases)
if "layers" in arguments.parts:
    commands.run_layers(max(arguments.threads))
if "commands" in arguments.parts:
    commands.run(arguments.data, arguments.models)
