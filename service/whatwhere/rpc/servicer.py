"""The service's three calls, and the register of those that are running."""

import logging
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from time import monotonic
from urllib.parse import unquote

import grpc
from grpc import StatusCode

from whatwhere.errors import Error
from whatwhere.model import Model
from whatwhere.rpc import wire
from whatwhere.rpc.errors import CANCELLED, ServerError, Status
from whatwhere.rpc.pipeline import Pipeline, Request, Resources
from whatwhere.v1 import whatwhere_pb2 as pb
from whatwhere.v1.whatwhere_pb2_grpc import EncoderServicer

log = logging.getLogger(__name__)


class Servicer(EncoderServicer):
    def __init__(self, model: Model, resources: Resources) -> None:
        self.model = model
        """What new calls get. A running call keeps its own."""
        self._resources = resources
        self._running: dict[Pipeline, grpc.ServicerContext] = {}
        self._lock = threading.Lock()
        resources.metrics.streams.set_function(self._running.__len__)

    def Stream(
        self, requests: Iterator[pb.StreamRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StreamResponse]:
        return self._call(map(_content, requests), context, level=logging.INFO)

    def Encode(self, request: pb.EncodeRequest, context: grpc.ServicerContext) -> pb.EncodeResponse:
        response = pb.EncodeResponse()
        room = self._resources.limits.max_message_bytes
        with closing(self._call(self._run_of(request), context, level=logging.DEBUG)) as replies:
            for reply in replies:
                if (room := room - reply.ByteSize()) < 0:
                    message = "the reply is over the message limit: send fewer frames, or use a stream"
                    replies.throw(ServerError(message, StatusCode.RESOURCE_EXHAUSTED))
                if reply.HasField("codes"):
                    response.codes.append(reply.codes)
        return response

    def GetModelInfo(self, request: pb.GetModelInfoRequest, context: grpc.ServicerContext) -> pb.ModelInfo:
        model = self.model
        return wire.pack_info(model, model.size, self._resources.limits)

    def dismiss_cameras(self) -> None:
        """A camera's stream never ends by itself, so a drain sends it on to another server at once."""
        for pipeline, _ in self._calls():
            if pipeline.drops:
                pipeline.finish(Status(StatusCode.UNAVAILABLE, "the server is shutting down"))

    def cancel_stuck(self) -> None:
        """Cancel the calls whose client has stopped reading. A status would not get through to it."""
        for pipeline, context in self._calls():
            since = pipeline.sending_since
            if since is not None and monotonic() - since > self._resources.limits.idle_seconds:
                log.warning("%s does not read its replies", unquote(context.peer()))
                context.cancel()

    def _calls(self) -> list[tuple[Pipeline, grpc.ServicerContext]]:
        with self._lock:
            return list(self._running.items())

    def _run_of(self, request: pb.EncodeRequest) -> Iterator[Request]:
        limit = self._resources.limits.max_frames
        if not 1 <= len(request.frames) <= limit:
            raise Error(f"a unary call takes from 1 to {limit} frames; got {len(request.frames)}")
        request.settings.policy = pb.POLICY_LOSSLESS
        yield request.settings
        yield from request.frames

    def _call(
        self, requests: Iterator[Request], context: grpc.ServicerContext, *, level: int
    ) -> Generator[pb.StreamResponse, None, None]:
        pipeline, peer = Pipeline(self.model, self._resources), unquote(context.peer())
        with self._lock:
            if admitted := len(self._running) < (limit := self._resources.limits.max_streams):
                self._running[pipeline] = context
        status = CANCELLED
        try:
            if admitted:
                log.log(level, "%s began", peer)
                status = yield from pipeline.run(requests)
            else:
                status = Status(StatusCode.RESOURCE_EXHAUSTED, f"already at the limit of {limit} streams")
        except ServerError as error:  # Thrown in by `Encode`.
            status = Status(error.code, str(error))
        finally:
            with self._lock:
                self._running.pop(pipeline, None)
            code, details = status if context.is_active() else CANCELLED
            self._resources.metrics.calls.labels(code.name).inc()
            summary = f"{pipeline.frames} frames, {pipeline.dropped} dropped: {code.name} {details}"
            log.log(logging.WARNING if details else level, "%s ended after %s", peer, summary.rstrip())
        if code != StatusCode.OK:
            context.abort(code, details)


def _content(request: pb.StreamRequest) -> Request:
    return request.settings if request.HasField("settings") else request.frame
