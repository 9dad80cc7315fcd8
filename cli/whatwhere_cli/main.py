"""Parses the command line, runs one command, and prints a user's error as one line."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from whatwhere.errors import Error
from whatwhere_cli import commands

_EXTRAS = {
    **dict.fromkeys(
        ("torch", "onnx", "onnxscript", "safetensors", "sklearn", "scipy", "matplotlib"), "train"
    ),
    "ray": "ray",
    "pyarrow": "parquet",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="whatwhere", description="What and where codes from video.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for entry in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{entry.name}")
        text = command.__doc__ or ""
        subparser = subparsers.add_parser(
            entry.name.replace("_", "-"), help=text.partition("\n")[0], description=text
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has gone: keep the last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Error, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        message = f"this needs {error.name}: in the whatwhere checkout, run pip install '.[{extra}]'"
    print("whatwhere:", " ".join(message.splitlines()), file=sys.stderr)
    return 1
