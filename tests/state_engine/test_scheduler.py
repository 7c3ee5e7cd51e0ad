import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from state_engine.cancellation import caller_left
from state_engine.errors import Cancelled
from state_engine.scheduler import Batcher, Scheduler
from tests.servers import wait_until


def test_idle_work_pauses_for_a_question_and_goes_on():
    scheduler, order, started = Scheduler(), [], threading.Event()

    def idle_work():
        order.append("idle")
        started.set()
        for _ in range(5000):
            yield
            if "question" in order:
                return "done"
            time.sleep(0.001)
        return "never gave way"

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(scheduler.run_when_idle, idle_work())
        started.wait(5)
        scheduler.run(lambda: order.append("question"))
    assert (result.result(), order) == ("done", ["idle", "question"])


def test_turns_go_round_the_tenants_and_then_round_each_ones_work():
    scheduler, order = Scheduler(), []
    with ThreadPoolExecutor(5) as pool, scheduler._shared_turns.held("ada"):
        for count, name in enumerate(["ada 1", "ada 2", "ada 3", "bo 1", "bo 2"], 2):
            pool.submit(scheduler.run_in_turn, name.split()[0], partial(order.append, name))
            wait_until(lambda count=count: len(scheduler._shared_turns._waiting) == count, 10)
        scheduler.run(lambda: scheduler.run_in_turn("bo", partial(order.append, "question")))
    assert order == ["question", "bo 1", "ada 1", "bo 2", "ada 2", "ada 3"]


def call(batcher, item):
    with batcher.queued(item) as result:
        return result()


def batched(serve, items):
    """Gives each item's future. All of them wait before the first is served."""
    scheduler = Scheduler()
    batcher = Batcher(scheduler._submit, serve)
    with ThreadPoolExecutor(len(items)) as pool:

        def send_all():
            results = [pool.submit(call, batcher, item) for item in items]
            wait_until(lambda: len(batcher._next.items) == len(items), 10)
            return results

        return scheduler.run(send_all)


def test_items_that_wait_together_are_served_in_one_call():
    calls = []
    results = batched(lambda items: calls.append(items) or [-item for item in items], [1, 2, 3])
    assert ([each.result() for each in results], len(calls)) == ([-1, -2, -3], 1)


def test_callers_that_are_out_of_step_come_to_share_their_calls(monkeypatch):
    monkeypatch.setattr("state_engine.scheduler._SECONDS_TO_RETURN", 1)
    sizes, first_is_served = [], threading.Event()

    def serve(items):
        sizes.append(len(items))
        first_is_served.set()
        wait_until(lambda: len(sizes) > 1 or batcher._next.items, 10)
        return items

    batcher = Batcher(Scheduler()._submit, serve)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(lambda: list(map(partial(call, batcher), range(4))))
        first_is_served.wait(5)
        pool.submit(lambda: list(map(partial(call, batcher), range(3))))
    assert sizes == [1, 2, 2, 2]


def test_an_item_shares_the_call_made_meanwhile_and_leaves_if_that_fails():
    calls = []
    batcher = Batcher(
        Scheduler()._submit, lambda items: calls.append(items) or [-item for item in items]
    )
    with batcher.queued(1) as result:
        assert (call(batcher, 2), result()) == (-2, -1)
    with pytest.raises(ZeroDivisionError), batcher.queued(3):
        divmod(1, 0)
    assert (call(batcher, 4), calls) == (-4, [[1, 2], [4]])


def test_a_failed_batch_fails_each_of_its_items():
    results = batched(lambda items: [1 / item for item in items], [1, 0])
    assert [type(each.exception()) for each in results] == [ZeroDivisionError] * 2


def test_closing_a_stream_stops_its_work():
    scheduler, produced, closed = Scheduler(), [], threading.Event()

    def numbers():
        for number in range(100):
            produced.append(number)
            yield number
            closed.wait(5)

    stream = scheduler.run_answer(numbers())
    assert next(stream) == 0
    stream.close()
    closed.set()
    scheduler.wait_until_idle()
    assert len(produced) <= 2


def test_a_streams_error_reaches_its_reader():
    with pytest.raises(ZeroDivisionError):
        list(Scheduler().run_answer(1 / number for number in (1, 0)))


def test_closing_lets_an_answer_under_way_finish():
    scheduler = Scheduler()

    def numbers():
        yield 1
        wait_until(lambda: scheduler._answers._shutdown, 5)
        yield scheduler.run(lambda: 2)

    stream = scheduler.run_answer(numbers())
    assert next(stream) == 1
    scheduler.close()
    assert list(stream) == [2]


def test_a_caller_that_has_left_stops_waiting_for_its_turn():
    scheduler, left = Scheduler(), threading.Event()
    left.set()
    with (
        caller_left.set(left),
        scheduler.room_for(9),
        scheduler.room_for(8),
        pytest.raises(Cancelled),
    ):
        scheduler.room_for(9).__enter__()
    with caller_left.set(left), scheduler.room_for(9):
        pass
