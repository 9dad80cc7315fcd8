"""Options that several commands share."""

import argparse
from typing import Literal


def working_size(text: str) -> int | Literal["native"]:
    return "native" if text.lower() == "native" else int(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="a shipped model's name or an exported file")


def add_head(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", help="a head from fit-head or discover")


def add_provider(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--provider", default="CPUExecutionProvider", help="ONNX Runtime's execution provider"
    )


def add_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=working_size, help="the longer side in pixels, or 'native' (default: the model's own)"
    )
