"""One thread runs all model work, in order of arrival, with idle work behind everything else.

One thread, because each thread that calls torch starts its own team of OpenMP workers, and they
slow each other down.
"""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import Context, copy_context
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], None]  # windows done, and in all; it may raise to stop the work


class Compute:
    def __init__(self) -> None:
        self._own = threading.local()
        self._thread = ThreadPoolExecutor(1, "compute", lambda: setattr(self._own, "thread", True))
        self._pending = 0
        self._idle = threading.Condition()

    def run(self, job: Callable[[], T]) -> T:
        if hasattr(self._own, "thread"):
            return job()
        with self.busy():
            return self._thread.submit(copy_context().run, job).result()

    def run_ahead(self, items: Generator[T, None, None]) -> Generator[T, None, None]:
        """Holds idle work back until the last item, which a slow reader does not delay.

        The items are made on a thread of their own. Closing the result stops them.
        """
        produced: SimpleQueue[T | None] = SimpleQueue()
        abandoned = threading.Event()

        def produce() -> None:
            with self.busy(), closing(items):
                while not abandoned.is_set() and (item := next(items, None)) is not None:
                    produced.put(item)

        thread = ThreadPoolExecutor(1, "answer")
        job = thread.submit(copy_context().run, produce)
        job.add_done_callback(lambda _: produced.put(None))
        thread.shutdown(wait=False)
        try:
            while (item := produced.get()) is not None:
                yield item
            job.result()
        finally:
            abandoned.set()

    def run_when_idle(self, steps: Generator[None, None, T]) -> T:
        """Pauses at each yield for as long as other work waits."""

        def proceed() -> list[T]:
            try:
                while not self._pending:
                    next(steps)
            except StopIteration as finished:
                return [finished.value]
            return []

        while True:
            self.wait_until_idle()
            if result := self._thread.submit(copy_context().run, proceed).result():
                return result[0]

    def wait_until_idle(self) -> None:
        with self._idle:
            self._idle.wait_for(lambda: not self._pending)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Holds idle work back."""
        with self._idle:
            self._pending += 1
        try:
            yield
        finally:
            with self._idle:
                self._pending -= 1
                self._idle.notify_all()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


class Batcher(Generic[T, R]):
    """Serves in one call all the items that are waiting when the first one's turn comes."""

    def __init__(self, compute: Compute, serve: Callable[[Sequence[T]], Sequence[R]]) -> None:
        self._compute, self._serve = compute, serve
        self._lock = threading.Lock()
        self._waiting: list[tuple[T, Future[R]]] = []

    def __call__(self, item: T) -> R:
        result: Future[R] = Future()
        with self._lock:
            self._waiting.append((item, result))
            is_first = len(self._waiting) == 1
        if is_first:
            self._lead()
        return result.result()

    def _lead(self) -> None:
        batch: list[tuple[T, Future[R]]] = []

        def take() -> list[T]:
            with self._lock:
                if not batch:
                    batch.extend(self._waiting)
                    self._waiting.clear()
            return [item for item, _ in batch]

        try:
            # In no caller's context: one that leaves must not cancel the others.
            served = Context().run(self._compute.run, lambda: self._serve(take()))
            for (_, result), value in zip(batch, served, strict=True):
                result.set_result(value)
        except BaseException as error:
            take()
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
