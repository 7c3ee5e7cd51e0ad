"""On a GPU whose memory is scarce. These need only torch, transformers and pytest.

Where nothing else is installed: pytest --noconftest tests/state_engine/test_cuda.py
"""

import gc
from contextlib import contextmanager

import pytest
import torch

from state_engine.checkpoint import Checkpoint
from state_engine.device_memory import in_halves
from state_engine.engine import Engine
from state_engine.errors import OutOfMemory
from state_engine.hardware import Hardware
from state_engine.model.decoding import decode_greedily
from state_engine.state.capture import batches_of_equal_length, finished
from tests.models import RANDOM, save_random_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

MB = 1 << 20
WINDOWS = [[4 + (7 * number + place) % 600 for place in range(128)] for number in range(128)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    config = RANDOM["qwen3"]()
    config.intermediate_size = 8192  # so that a batch's activations outweigh all else
    return save_random_model(config, tmp_path_factory.mktemp("model"))


def on_the_gpu(folder):
    return Engine(Checkpoint(folder), Hardware.choose("cuda", "float32"), "exact")


@pytest.fixture
def ready(folder):
    engine = on_the_gpu(folder)
    prefix = engine.capture_prefix()
    engine.capture(prefix, WINDOWS[0])  # cuBLAS takes its workspace once
    return engine, prefix


@contextmanager
def room_for(size):
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def keys_of(engine, prefix, windows):
    return [state.keys.data.cpu() for state in finished(engine.capturing(prefix, windows))]


def answer(engine, prefix, tokens):
    cache = engine.resume(prefix, [], len(tokens) + 8)
    return [token.id for token in decode_greedily(engine.model, cache, tokens, 8, ())]


def test_batches_are_sized_to_fit(ready):
    engine, prefix = ready
    with room_for(256 * MB):
        with pytest.raises(torch.OutOfMemoryError):
            keys_of(engine, prefix, WINDOWS)
        gc.collect()
        batches = batches_of_equal_length(map(len, WINDOWS), engine.batch_tokens())
        assert len(batches[0]) > 1
        for batch in batches:
            keys_of(engine, prefix, [WINDOWS[index] for index in batch])


def test_a_batch_that_does_not_fit_is_halved_and_leaves_nothing(ready):
    engine, prefix = ready
    expected, sizes = keys_of(engine, prefix, WINDOWS), []

    def work(windows):
        sizes.append(len(windows))
        return keys_of(engine, prefix, windows)

    with room_for(256 * MB):
        before = torch.cuda.memory_allocated()
        torch.testing.assert_close(in_halves(work, WINDOWS), expected, atol=1e-3, rtol=1e-3)
        assert 1 < min(sizes) < len(WINDOWS)
        gc.collect()
        assert torch.cuda.memory_allocated() == before


def test_a_question_that_does_not_fit_is_released_and_the_next_is_answered(ready):
    engine, prefix = ready
    expected = answer(engine, prefix, WINDOWS[0])
    with room_for(96 * MB):
        before = torch.cuda.memory_allocated()
        with pytest.raises(OutOfMemory):
            answer(engine, prefix, WINDOWS[0] * 16)
        gc.collect()
        assert torch.cuda.memory_allocated() == before
        assert answer(engine, prefix, WINDOWS[0]) == expected


def test_a_long_prompt_takes_less_than_it_would_in_one_pass(ready):
    model, tokens = ready[0].model, WINDOWS[0] * 60

    def peak(work):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work(model.new_cache(len(tokens)))
        return torch.cuda.max_memory_allocated() - before

    at_once = peak(lambda cache: model.run_blocks(model.embed(tokens), range(model.layers), cache))
    assert peak(lambda cache: model.forward(tokens, cache)) < at_once / 2


def test_the_questions_that_are_admitted_fit_together(ready):
    engine, _ = ready
    with room_for(256 * MB):
        places = engine._questions_that_fit()
        caches = [engine.model.new_cache(2048) for _ in range(4 * places)]
        assert 1 < places < 8
        assert engine.hardware.free_bytes() > 100 * MB, len(caches)


def test_weights_that_do_not_fit_load_later(folder):
    engine = on_the_gpu(folder)
    with room_for(0), pytest.raises(OutOfMemory):
        _ = engine.model
    assert engine.capture_prefix().keys.data.is_cuda
