import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from indexer.compute import Compute


def test_idle_work_gives_way_and_starts_again():
    compute, order, started = Compute(), [], threading.Event()

    def idle_work(give_way):
        order.append("idle")
        started.set()
        for _ in range(5000):
            give_way()
            if "question" in order:
                return "done"
            time.sleep(0.001)
        return "never gave way"

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(compute.run_when_idle, idle_work)
        started.wait(5)
        compute.run(lambda: order.append("question"))
    assert (result.result(), order) == ("done", ["idle", "question", "idle"])


def test_closing_a_stream_stops_its_work():
    compute, produced, closed = Compute(), [], threading.Event()

    def numbers():
        for number in range(100):
            produced.append(number)
            yield number
            closed.wait(5)

    stream = compute.stream(numbers())
    assert next(stream) == 0
    stream.close()
    closed.set()
    assert compute.run(lambda: len(produced)) <= 2


def test_a_streams_error_reaches_its_reader():
    with pytest.raises(ZeroDivisionError):
        list(Compute().stream(1 / number for number in (1, 0)))
