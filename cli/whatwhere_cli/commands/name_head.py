"""Give a head's labels new names, such as the groups that discover found."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("head", type=Path, metavar="HEAD", help="it is changed in place")
    parser.add_argument("names", nargs="+", metavar="NAME", help="one for each label, in the head's order")


def run(arguments: argparse.Namespace) -> None:
    from whatwhere_training.heads.file import rename_labels

    for old, new in zip(rename_labels(arguments.head, arguments.names), arguments.names, strict=True):
        print(f"{old} is now {new}")
