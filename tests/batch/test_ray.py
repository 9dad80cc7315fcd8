"""Real Ray clusters on loopback, each in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.video.media import ffmpeg


@pytest.fixture
def run():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long a path for Ray's sockets.
        environment = os.environ | {"RAY_TMPDIR": folder}
        yield lambda *arguments: subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300
        )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_two_nodes_give_the_local_output_though_a_worker_and_a_node_die(extract, run, clip, head, tmp_path):
    ffmpeg(f"-stream_loop 4 -i {clip} -c copy", tmp_path / "in/a.mp4")
    for name in "bcd":
        shutil.copy(tmp_path / "in/a.mp4", tmp_path / f"in/{name}.mp4")
    arguments = tmp_path / "in", "--head", head, "--precision", "float16"
    result = run(Path(__file__).with_name("two_nodes.py"), tmp_path / "ray", *arguments)
    assert result.returncode == 0, result.stderr
    assert extract(*arguments)[0] == 0
    ours, theirs = contents(tmp_path / "out"), contents(tmp_path / "ray")
    assert len(ours) == len(theirs) == 16
    assert [name for name in ours if ours[name] != theirs[name]] == []


def test_a_cluster_is_started_when_no_address_is_given(extract, run, clip, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:-2000])
    sources = clip, tmp_path / "cut.mp4"
    result = run(
        "-m", "whatwhere_cli", "extract", *sources, "-o", tmp_path / "ray", "--workers", "1", "--ray"
    )
    assert result.returncode == 1
    assert "cut.mp4 is truncated" in result.stderr
    extract(clip)
    assert contents(tmp_path / "out") == contents(tmp_path / "ray")
