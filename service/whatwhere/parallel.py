"""Independent pieces of work on several threads, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Crew:
    """Threads that start when first needed and then stay, each with its memory in its core's cache."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """It reads only a few items ahead. An error arrives after every result that came before it."""
        if (process := os.getpid()) not in self._pools:  # A fork copies no threads.
            self._pools[process] = ThreadPoolExecutor(self._threads, "whatwhere-encoder")
        pending: deque[Future[Result]] = deque()
        source, failure = iter(items), None
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append(self._pools[process].submit(work, item))
            if len(pending) > self._threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure:
            raise failure
