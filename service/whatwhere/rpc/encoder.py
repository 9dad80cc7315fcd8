"""One call's rolling buffer: a frame's message in, its reply out."""

from dataclasses import dataclass

from whatwhere.backlog import Waiting
from whatwhere.codes import Floats
from whatwhere.errors import FrameError
from whatwhere.frames import Image, prepare, working_shape
from whatwhere.model import Model
from whatwhere.network import Network
from whatwhere.rpc import images, wire
from whatwhere.rpc.limits import Limits
from whatwhere.rpc.metrics import Metrics
from whatwhere.v1 import whatwhere_pb2 as pb


@dataclass(frozen=True, slots=True)
class Encoded:
    gray: Image
    source_shape: tuple[int, ...]
    outputs: tuple[Floats, Floats]


class _Replay(Network):
    """Hands a Stream the network's outputs for a frame, which a worker has computed already."""

    outputs: tuple[Floats, Floats]

    def __init__(self, network: Network) -> None:
        vars(self).update(vars(network))

    def run(self, gray: Image) -> tuple[Floats, Floats]:
        return self.outputs


class Encoder:
    """`encode` keeps no state, so one stream's frames run on several cores. `reply` takes them in order.

    That scales better than splitting each frame over threads, and gives the same codes.
    """

    def __init__(self, model: Model, settings: pb.Settings, limits: Limits, metrics: Metrics) -> None:
        wire.check_settings(settings)
        self._network = model.network
        self._replay = _Replay(model.network)
        self._stream = Model(self._replay, model.head).stream(
            size=wire.unpack_size(settings.size), outputs=wire.unpack_outputs(settings)
        )
        self.size = self._stream.size
        self._data_type = settings.data_type
        self._limits = limits
        self._metrics = metrics
        self._source_shape: tuple[int, ...] = ()
        if self.size != "native":
            self._check_size(self.size)

    def encode(self, frame: pb.Frame) -> Encoded:
        with self._metrics.decode.time():
            image = images.unpack(frame, self._limits.max_pixels)
            self._check_size(max(working_shape(image.shape[0], image.shape[1], self.size)))
            gray = prepare(image, self.size)
        with self._metrics.network.time():
            outputs = self._network.run(gray)
        shape = (frame.source_height or image.shape[0], frame.source_width or image.shape[1])
        return Encoded(gray, shape, outputs)

    def reply(self, waiting: Waiting[pb.Frame], encoded: Encoded) -> pb.StreamResponse:
        with self._metrics.outputs.time():
            if waiting.fresh or encoded.source_shape != self._source_shape:
                self._source_shape = encoded.source_shape
                self._stream.reset()
            self._replay.outputs = encoded.outputs
            frame = waiting.frame
            codes = self._stream.push(
                encoded.gray, index=frame.index, time=frame.time, dropped=waiting.dropped
            )
            response = wire.pack_codes(codes, self._data_type)
        self._metrics.frames.inc()
        self._metrics.dropped.inc(waiting.dropped)
        return response

    def _check_size(self, size: int) -> None:
        if size > (limit := self._limits.max_size):
            raise FrameError(f"a working size of {size} is over the server's limit of {limit}")
