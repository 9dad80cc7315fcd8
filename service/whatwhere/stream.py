"""One source's rolling buffer of Nτ frames."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import monotonic

from whatwhere.codes import Codes, Floats
from whatwhere.embedding import embed
from whatwhere.frames import Size, check_frame, prepare
from whatwhere.head import Head
from whatwhere.network import Network
from whatwhere.video.frame import Frame


class Stream:
    """Encodes the frames of one source, in order. Get one from `Model.stream`; use it from one thread.

    >>> stream = model.stream()
    >>> codes = stream.push(frame)
    """

    def __init__(self, network: Network, head: Head | None, *, size: Size, outputs: frozenset[str]) -> None:
        self.size = size
        self.outputs = outputs
        self._network = network
        self._head = head if "prediction" in outputs else None
        self._reader = self._head.reader() if self._head else None
        self._buffer: deque[Floats] = deque(maxlen=network.n_tau)
        self._shape: tuple[int, ...] = ()
        self._next_index = 0
        self._started: float | None = None

    def reset(self) -> None:
        """Empty the window, as at a cut. Frame numbers and times carry on."""
        self._buffer.clear()
        if self._reader:
            self._reader.reset()

    def push(
        self, frame: object, *, index: int | None = None, time: float | None = None, dropped: int = 0
    ) -> Codes:
        """Encode a uint8 frame, gray (H, W) or BGR (H, W, 3). A change of frame size resets the window.

        `index` defaults to one more than the last, and `time` to the seconds since the first push.
        A frame that is refused leaves the stream as it was.
        """
        image = check_frame(frame)
        still, where = self._network.run(prepare(image, self.size))
        return self.add(still, where, image.shape[:2], index=index, time=time, dropped=dropped)

    def push_all(self, frames: Iterable[Frame]) -> Iterator[Codes]:
        """Encode a recording's frames, one on each of the model's threads. It reads a few frames ahead."""

        def run(frame: Frame) -> tuple[Frame, Floats, Floats]:
            return frame, *self._network.run(prepare(frame.image, self.size), alone=shared)

        shared = self._network.threads > 1
        for frame, still, where in self._network.crew.map(run, frames) if shared else map(run, frames):
            if frame.fresh:
                self.reset()
            yield self.add(still, where, frame.image.shape[:2], index=frame.index, time=frame.time)

    @property
    def still(self) -> Floats:
        """The what code of the last frame alone. It is the buffer's own, so do not change it."""
        return self._buffer[-1]

    def add(
        self,
        still: Floats,
        where: Floats,
        shape: tuple[int, ...],
        *,
        index: int | None = None,
        time: float | None = None,
        dropped: int = 0,
    ) -> Codes:
        """The second half of `push`: take what `Network.run` gave for a frame of this height and width.

        The first half keeps no state, so a server runs it for several of a stream's frames at once.
        """
        now = monotonic()
        if shape != self._shape:
            self._shape = shape
            self.reset()
        self._buffer.append(still)
        if self._started is None:
            self._started = now
        index = self._next_index if index is None else index
        self._next_index = index + 1

        what = prediction = None
        if self._head or not self.outputs.isdisjoint(("what", "embedding")):
            what = self._what()
            if self._head and self._reader:
                prediction = self._head.prediction(self._reader.push(what, where))
        return Codes(
            what=what if "what" in self.outputs else None,
            where=where if "where" in self.outputs else None,
            embedding=embed(what) if what is not None and "embedding" in self.outputs else None,
            prediction=prediction,
            index=index,
            time=now - self._started if time is None else time,
            window=len(self._buffer),
            model_hash=self._network.hash,
            dropped=dropped,
        )

    def _what(self) -> Floats:
        """Equation 11. Each entry is Nτ times its frame's term, so the mean is the sum scaled by Nτ/window.

        It is summed afresh for each frame, so that no rounding error builds up.
        """
        first, *rest = self._buffer
        total = first.copy()
        for still in rest:
            total += still
        total *= 1 / len(self._buffer)
        return total
