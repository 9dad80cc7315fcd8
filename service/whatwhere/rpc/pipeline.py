"""Moves one call's frames through the workers that all calls share."""

import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import monotonic

from grpc import StatusCode

from whatwhere.backlog import DEPTH, Backlog
from whatwhere.errors import Error
from whatwhere.model import Model
from whatwhere.rpc import wire
from whatwhere.rpc.encoder import Encoder
from whatwhere.rpc.errors import OK, Status, status_of
from whatwhere.rpc.limits import Limits
from whatwhere.rpc.metrics import Metrics
from whatwhere.v1 import whatwhere_pb2 as pb

Request = pb.Settings | pb.Frame


@dataclass(frozen=True)
class Resources:
    """What the calls of one server share."""

    workers: Executor
    lookahead: int
    """How many of one call's frames may be between leaving its backlog and being sent."""
    limits: Limits
    metrics: Metrics


class Pipeline:
    """A thread reads requests into a backlog, workers encode them, and the caller's thread sends replies.

    A call has at most one job in the workers' queue, so calls take turns. The job picks its frame only
    when it starts, so under overload that frame is the newest. No worker ever waits for a client.
    """

    def __init__(self, model: Model, resources: Resources) -> None:
        self.drops = False
        self.frames = self.dropped = 0
        self.sending_since: float | None = None
        self._model = model
        self._resources = resources
        self._room = threading.Condition()
        self._backlog: Backlog[pb.Frame] = Backlog(drops=False)
        self._replies: SimpleQueue[pb.StreamResponse | Status] = SimpleQueue()
        self._queued = False
        self._unsent = 0
        self._last_turn = threading.Event()
        self._last_turn.set()
        self._ending: Status | None = None

    def run(self, requests: Iterator[Request]) -> Generator[pb.StreamResponse, None, Status]:
        threading.Thread(target=self._read, args=(requests,), name="whatwhere-read", daemon=True).start()
        try:
            while not isinstance(reply := self._next_reply(), Status):
                self.sending_since = started = monotonic()
                yield reply
                self.sending_since = None
                if reply.HasField("codes"):
                    self._resources.metrics.send.observe(monotonic() - started)
                    self.frames += 1
                    self.dropped += reply.codes.dropped
                    with self._room:
                        self._unsent -= 1
                        self._schedule()
            return reply
        finally:
            with self._room:
                self._backlog = Backlog(drops=False)
            self.finish()

    def finish(self, status: Status = OK) -> None:
        """Take no more frames, answer those in hand, then end the call."""
        with self._room:
            if self._ending is None:
                self._ending = status
                self._room.notify()
                self._schedule()

    def _next_reply(self) -> pb.StreamResponse | Status:
        idle = self._resources.limits.idle_seconds
        while True:
            try:
                return self._replies.get(timeout=idle)
            except Empty:
                if not self._unsent:
                    return Status(StatusCode.DEADLINE_EXCEEDED, f"no frame came for {idle:g} seconds")

    def _read(self, requests: Iterator[Request]) -> None:
        try:
            for position, request in enumerate(requests):
                if position == 0:
                    self._open(request)
                if isinstance(request, pb.Frame):
                    if not self._admit(request):
                        break
                elif position:
                    raise Error("settings may come only as the first message")
        except Exception as error:
            self.finish(status_of(error))
        self.finish()

    def _open(self, first: Request) -> None:
        settings = first if isinstance(first, pb.Settings) else pb.Settings()
        self._encoder = Encoder(self._model, settings, self._resources.limits, self._resources.metrics)
        self.drops = settings.policy == pb.POLICY_NEWEST
        self._backlog = Backlog(drops=self.drops, depth=DEPTH if self.drops else 2)
        self._received = 0
        self._first_arrival = 0.0
        if first is settings:
            info = wire.pack_info(self._model, self._encoder.size, self._resources.limits)
            self._replies.put(pb.StreamResponse(opened=info))

    def _admit(self, frame: pb.Frame) -> bool:
        now = monotonic()
        self._first_arrival = self._first_arrival or now
        if not frame.HasField("index"):
            frame.index = self._received
        if not frame.HasField("time"):
            frame.time = now - self._first_arrival
        self._received += 1
        with self._room:
            self._room.wait_for(lambda: self._backlog.has_room() or self._ending)
            if self._ending:
                return False
            self._backlog.put(frame, fresh=frame.reset, dropped=frame.dropped)
            self._schedule()
        return True

    def _schedule(self) -> None:
        if self._backlog and not self._queued and self._unsent < self._resources.lookahead:
            self._queued = True
            self._unsent += 1
            self._resources.workers.submit(self._work)
        elif self._ending and not self._unsent:
            self._replies.put(self._ending)

    def _work(self) -> None:
        with self._room:
            self._queued = False
            if not self._backlog:  # The call has ended.
                return
            waiting = self._backlog.take()
            earlier, turn = self._last_turn, threading.Event()
            self._last_turn = turn
            self._room.notify()
            self._schedule()
        self._resources.metrics.queue.observe(monotonic() - waiting.since)
        try:
            try:
                encoded = self._encoder.encode(waiting.frame)
            finally:
                earlier.wait()  # Briefly: the frame before is already running on another worker.
            self._replies.put(self._encoder.reply(waiting, encoded))
        except Exception as error:
            self._replies.put(status_of(error))
        finally:
            turn.set()
