"""One call's rolling buffer: a frame's message in, its reply out."""

from dataclasses import dataclass

from whatwhere.backlog import Waiting
from whatwhere.codes import Floats
from whatwhere.errors import FrameError
from whatwhere.frames import prepare, working_shape
from whatwhere.model import Model
from whatwhere.rpc import images, wire
from whatwhere.rpc.limits import Limits
from whatwhere.rpc.metrics import Metrics
from whatwhere.v1 import whatwhere_pb2 as pb


@dataclass(frozen=True, slots=True)
class Encoded:
    source_shape: tuple[int, ...]
    outputs: tuple[Floats, Floats]


class Encoder:
    """`encode` keeps no state, so one stream's frames run on several cores. `reply` takes them in order.

    That scales better than splitting each frame over threads, and gives the same codes.
    """

    def __init__(self, model: Model, settings: pb.Settings, limits: Limits, metrics: Metrics) -> None:
        wire.check_settings(settings)
        self._network = model.network
        self._stream = model.stream(
            size=wire.unpack_size(settings.size), outputs=wire.unpack_outputs(settings)
        )
        self.size = self._stream.size
        self._data_type = settings.data_type
        self._limits = limits
        self._metrics = metrics
        if self.size != "native":
            self._check_size(self.size)

    def encode(self, frame: pb.Frame) -> Encoded:
        with self._metrics.decode.time():
            image = images.unpack(frame, self._limits.max_pixels)
            self._check_size(max(working_shape(image.shape[0], image.shape[1], self.size)))
            gray = prepare(image, self.size)
        with self._metrics.network.time():
            outputs = self._network.run(gray, alone=self._network.threads == 1)
        shape = (frame.source_height or image.shape[0], frame.source_width or image.shape[1])
        return Encoded(shape, outputs)

    def reply(self, waiting: Waiting[pb.Frame], encoded: Encoded) -> pb.StreamResponse:
        with self._metrics.outputs.time():
            if waiting.fresh:
                self._stream.reset()
            frame = waiting.frame
            codes = self._stream.add(
                *encoded.outputs,
                encoded.source_shape,
                index=frame.index,
                time=frame.time,
                dropped=waiting.dropped,
            )
            response = wire.pack_codes(codes, self._data_type)
        self._metrics.frames.inc()
        self._metrics.dropped.inc(waiting.dropped)
        return response

    def _check_size(self, size: int) -> None:
        if size > (limit := self._limits.max_size):
            raise FrameError(f"a working size of {size} is over the server's limit of {limit}")
