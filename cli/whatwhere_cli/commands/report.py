"""Write RUN/report.html: one page on what was learned, and on whether training went wrong."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, metavar="RUN", help="a run's folder, finished or not")
    parser.add_argument(
        "--sample",
        type=Path,
        metavar="FILE",
        help="try the cells on this image, or this video's first frame, and show it in the page "
        "(default: a synthetic picture)",
    )


def run(arguments: argparse.Namespace) -> None:
    from whatwhere_training.report import write_report

    print(f"wrote {write_report(arguments.checkpoint, sample=arguments.sample)}")
