"""The way in: load a model, then encode stills, streams and sources with it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from whatwhere import video
from whatwhere.codes import Codes, choose_outputs
from whatwhere.errors import FrameError
from whatwhere.frames import Size, check_size
from whatwhere.head import Head
from whatwhere.network import Network
from whatwhere.onnx_file import CPU
from whatwhere.stream import Stream
from whatwhere.video.live import is_live


class Model:
    """A loaded network. Threads may share it, each with streams of its own."""

    def __init__(self, network: Network, head: Head | None = None) -> None:
        self.network = network
        self.head = head
        self.hash = network.hash
        self.n_tau = network.n_tau
        self.size: Size = head.size if head else network.size
        """The default working size: the longer side that frames are scaled to. A head brings its own."""
        self.labels: tuple[str, ...] = head.labels if head else ()
        """The head's labels; empty without a head."""
        self.head_hash = head.hash if head else None

    def stream(self, *, size: Size | None = None, outputs: Iterable[str] | None = None) -> Stream:
        """Start a rolling buffer for one source.

        >>> codes = model.stream(size="native", outputs=["embedding"]).push(frame)
        """
        size = self.size if size is None else check_size(size)
        if self.head and size != self.size:
            raise FrameError(f"the head was fitted at working size {self.size}, and cannot run at {size}")
        return Stream(self.network, self.head, size=size, outputs=choose_outputs(outputs))

    def encode(
        self, image: object, *, size: Size | None = None, outputs: Iterable[str] | None = None
    ) -> Codes:
        """Encode a still: the first push of a new stream.

        >>> model.encode(cv2.imread("cat.jpg")).embedding
        """
        return self.stream(size=size, outputs=outputs).push(image)

    def extract(
        self, source: str | Path | int, *, size: Size | None = None, outputs: Iterable[str] | None = None
    ) -> Iterator[Codes]:
        """Encode each frame of a file, a folder of images, a camera number or a URL.

        >>> times = [codes.time for codes in model.extract("clip.mp4")]
        """
        stream = self.stream(size=size, outputs=outputs)
        if not is_live(source):
            yield from stream.push_all(video.read(source))
            return
        for frame in video.read(source):  # Reading ahead would delay a camera's codes.
            if frame.fresh:
                stream.reset()
            yield stream.push(frame.image, index=frame.index, time=frame.time, dropped=frame.dropped)


def load(
    model: str | Path = "default",
    *,
    head: str | Path | None = None,
    threads: int | None = None,
    provider: str = CPU,
) -> Model:
    """Load a shipped model by name, or an exported file, and optionally a head that was fitted for it.

    >>> model = load("paper", threads=1)
    """
    network = Network(model, threads=threads, provider=provider)
    return Model(network, None if head is None else Head(head, network))
