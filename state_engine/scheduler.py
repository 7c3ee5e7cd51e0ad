"""Decides who runs on the models, and when.

One thread runs all model work, because each thread that calls torch starts its own team of OpenMP
workers, and they slow each other down. Work is of three classes:

- Urgent (`run`, `decode`): in order of arrival. The answers that wait for a pass share one.
- Shared (`run_in_turn`): one piece at a time joins the urgent work, and owners take turns.
- Idle (`run_when_idle`): only while there is no other work, and no answer is under way.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from state_engine.cancellation import check_not_cancelled
from state_engine.device_memory import within_memory
from state_engine.locks import ElasticSemaphore, FairLock
from state_engine.model.attention import Taps
from state_engine.model.decoding import Decoding, Token, advance

ANSWERS_AT_ONCE = 8  # each holds a cache in memory
_MOST_TOKENS_IN_A_SHARED_PASS = 512  # a longer prompt gains nothing by a batch, and could sink it
_MOST_WINDOWS_BESIDE_OTHERS = 8
_SECONDS_TO_RETURN = 0.005


class Scheduler:
    def __init__(self, answers_that_fit: Callable[[], int] = lambda: ANSWERS_AT_ONCE) -> None:
        """`answers_that_fit` is asked while no answer holds any of the device's memory."""
        self._own = threading.local()
        self._thread = ThreadPoolExecutor(1, "model", lambda: setattr(self._own, "thread", True))
        self._answers = ThreadPoolExecutor(ANSWERS_AT_ONCE, "answer")
        self._answer_places = ElasticSemaphore(answers_that_fit)
        self._long_answer_place = ElasticSemaphore(lambda: 1)
        self._shared_turns, self._idle_turns = FairLock(), FairLock()
        self._passes = Batcher[Decoding, list[Token]](self._submit, advance)
        self._pending = 0
        self._idle = threading.Condition()

    def run[T](self, job: Callable[[], T]) -> T:
        if hasattr(self._own, "thread"):
            return job()
        with self.busy():
            return self._submit(job).result()

    def decode(self, decoding: Decoding, taps: Taps | None = None) -> list[Token]:
        """Runs one pass."""
        with self.queued(decoding, taps) as result:
            return result()

    def queued(
        self, decoding: Decoding, taps: Taps | None = None
    ) -> AbstractContextManager[Callable[[], list[Token]]]:
        """Gives what waits for that pass. Until then it joins any other pass that is run."""
        check_not_cancelled()
        if taps or len(decoding.pending) > _MOST_TOKENS_IN_A_SHARED_PASS:
            return nullcontext(lambda: self.run(lambda: advance([decoding], taps)[0]))
        return self._passes.queued(decoding)

    def run_answer[T](self, events: Generator[T, None, None]) -> Generator[T, None, None]:
        """Makes the events on a thread of their own, once the device has room for one more answer.

        So a slow caller holds nothing up. Closing the result stops the work.
        """
        produced: SimpleQueue[T | None] = SimpleQueue()
        abandoned = threading.Event()

        def produce() -> None:
            with self.busy(), self._answer_places.held(), closing(events):
                while not abandoned.is_set() and (event := next(events, None)) is not None:
                    produced.put(event)

        job = self._answers.submit(copy_context().run, produce)
        job.add_done_callback(lambda _: produced.put(None))
        try:
            while (event := produced.get()) is not None:
                yield event
            job.result()
        finally:
            abandoned.set()
            del job  # or an error's traceback would hold it, and a cache, in a cycle

    def room_for(self, windows: int) -> AbstractContextManager[None]:
        """Answers that hold many windows in memory run one at a time."""
        is_long = windows > _MOST_WINDOWS_BESIDE_OTHERS
        return self._long_answer_place.held() if is_long else nullcontext()

    def run_in_turn[T](self, owner: str, job: Callable[[], T]) -> T:
        """For one piece of a long task. An answer waits for at most one such piece."""
        if hasattr(self._own, "thread"):
            return job()
        with self._shared_turns.held(owner):
            return self.run(job)

    def idle_turn(self, owner: str) -> AbstractContextManager[None]:
        """One batch of idle work fills the model, so owners take turns at that too."""
        return self._idle_turns.held(owner)

    def run_when_idle[T](self, steps: Generator[None, None, T]) -> T:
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
            if result := self._submit(proceed).result():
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
        self._answers.shutdown(cancel_futures=True)  # first: those under way need the other
        self._thread.shutdown(cancel_futures=True)

    def _submit[T](self, job: Callable[[], T]) -> Future[T]:
        return self._thread.submit(copy_context().run, within_memory(job))


@dataclass
class _Batch[T, R]:
    items: dict[object, T] = field(default_factory=dict)  # by ticket
    results: Future[dict[object, R]] | None = None


class Batcher[T, R]:
    """Serves in one call all the items that are waiting when the first one's turn comes."""

    def __init__(
        self, submit: Callable[..., Future[Any]], serve: Callable[[Sequence[T]], Sequence[R]]
    ) -> None:
        self._submit, self._serve = submit, serve
        self._arrived = threading.Condition()
        self._next = _Batch[T, R]()
        self._expected, self._expected_by = 0, 0.0

    @contextmanager
    def queued(self, item: T) -> Iterator[Callable[[], R]]:
        """Gives what waits for the item's result, and starts the call if nobody else has."""
        with self._arrived:
            batch, ticket = self._next, object()
            batch.items[ticket] = item
            self._arrived.notify()

        def result() -> R:
            with self._arrived:
                if not batch.results:
                    # In no caller's context: one that leaves must not cancel the others.
                    batch.results = Context().run(self._submit, self._serve_all)
            return batch.results.result()[ticket]

        try:
            yield result
        finally:
            with self._arrived:
                batch.items.pop(ticket, None)
            batch = _Batch()  # or an error's traceback would hold every item in a cycle

    def _serve_all(self) -> dict[object, R]:
        with self._arrived:
            # The callers just served are about to return. Without them, two groups take turns.
            patience = self._expected_by - time.monotonic()
            self._arrived.wait_for(lambda: len(self._next.items) >= self._expected, patience)
            items, self._next = self._next.items.copy(), _Batch()
        served = self._serve(list(items.values()))
        self._expected = len(items) + len(self._next.items)
        self._expected_by = time.monotonic() + _SECONDS_TO_RETURN
        return dict(zip(items, served, strict=True))
