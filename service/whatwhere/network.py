"""The exported network: one gray frame in, its two codes out. It keeps no state."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from whatwhere.codes import Floats
from whatwhere.errors import FrameError, ModelError
from whatwhere.frames import Image
from whatwhere.onnx_file import CPU, available_cores, open_onnx
from whatwhere.parallel import Crew
from whatwhere.tiles import CACHED_PIXELS, Cut, cut_frame

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "models"


def locate(model: str | Path) -> Path:
    """The file of a shipped model's name, or the path itself."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.onnx"))}
    if isinstance(model, str) and model in shipped:
        return shipped[model]
    if not Path(model).exists():
        raise ModelError(f"no such model file: {model} (the shipped models are {', '.join(shipped)})")
    return Path(model)


class Network:
    """A model file, opened. Any number of threads may call `run` at once."""

    def __init__(self, model: str | Path, *, threads: int | None = None, provider: str = CPU) -> None:
        if threads is None:
            threads = min(available_cores(), 4)  # A frame is too little work for more.
        file = open_onnx(
            locate(model), kind="model", format_version=FORMAT_VERSION, threads=threads, provider=provider
        )
        self.threads = threads
        self.crew = Crew(threads)
        self._file = file
        self.hash: str = file.metadata["hash"]
        self.n_tau: int = file.metadata["n_tau"]
        self.size: int = file.metadata["size"]
        self.period: int = file.metadata["period"]
        """Pixels from one position of the codes to the next."""
        self.channels: int = file.metadata["channels"]
        """Of `what`, and of `where`."""
        self.periodic: bool = file.metadata["periodic"]
        """A non-periodic network takes one frame size: `period` pixels square."""
        self.geometry: dict[str, Any] = file.metadata["geometry"]
        self._tiling: dict[str, int] = file.metadata["tiling"]

    def run(self, gray: Image, *, alone: bool = False) -> tuple[Floats, Floats]:
        """The what code that this frame would have as a still, and its where code.

        With `alone`, only the calling thread works on it, in memory that it keeps for its next frame.
        The codes are the same either way.
        """
        if not self.periodic and gray.shape != (self.period, self.period):
            raise FrameError(
                f"this non-periodic model takes only {self.period}x{self.period} frames; "
                f"got {gray.shape[1]}x{gray.shape[0]} at the working size"
            )
        if gray.size > CACHED_PIXELS:
            return self._run_in_tiles(gray, alone)
        return _run(self._file.own_session(planned=True) if alone else self._file.session, gray)

    def _run_in_tiles(self, gray: Image, alone: bool) -> tuple[Floats, Floats]:
        shape = (self.channels, *(-(-length // self.period) for length in gray.shape))
        codes = np.empty(shape, np.float32), np.empty(shape, np.float32)
        tiles = list(product(*cut_frame(*gray.shape, period=self.period, **self._tiling)))
        # A tile to each thread beats all threads on each tile, as nothing moves between the cores' caches.
        threads = 1 if alone else self.threads
        too_few = len(tiles) < threads

        def run_tile(tile: tuple[Cut, Cut]) -> None:
            down, across = tile
            session = self._file.session if too_few else self._file.own_session(planned=False)
            parts = _run(session, np.ascontiguousarray(gray[down.pixels, across.pixels]))
            for code, part in zip(codes, parts, strict=True):
                code[:, down.place, across.place] = part[:, down.kept, across.kept]

        each = map if threads == 1 or too_few else self.crew.map
        list(each(run_tile, tiles))
        return codes


def _run(session: onnxruntime.InferenceSession, gray: Image) -> tuple[Floats, Floats]:
    what, where = session.run(("what", "where"), {"frame": gray})
    return what, where
