"""What the archive benchmarks share: writing video with ffmpeg, and running `whatwhere extract`."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def ffmpeg(*arguments: object, frames: Iterable[bytes] = ()) -> None:
    with subprocess.Popen(
        ["ffmpeg", "-v", "error", "-y", *map(str, arguments)], stdin=subprocess.PIPE
    ) as run:
        run.stdin.writelines(frames)
    if run.returncode:
        raise SystemExit("ffmpeg failed")


def extract_command(source: Path, output: Path, *options: object) -> list[str]:
    return [
        sys.executable,
        "-m",
        "whatwhere_cli",
        "extract",
        *map(str, (source, "-o", output, "-q", *options)),
    ]
