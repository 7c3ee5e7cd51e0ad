import pytest
import safetensors.torch
import torch

from state_engine.errors import CorruptData
from state_engine.state import WindowState, state_bytes

SHAPE = (3, 2, 37, 16)


def random_state(codec):
    torch.manual_seed(0)
    keys, values = torch.randn(2, *SHAPE)
    keys[..., 3] += 50  # an outlier channel, as real keys have
    return keys, values, WindowState.encode(keys, values, torch.randn(8), codec)


@pytest.mark.parametrize(("codec", "error"), [("exact", 0), ("int8", 0.015), ("int4", 0.25)])
def test_a_round_trip_is_within_half_a_step(codec, error):
    keys, values, state = random_state(codec)
    loaded = WindowState.from_bytes(state.to_bytes())
    assert (loaded.keys.restore(slice(None), keys) - keys).abs().max() <= error
    assert (loaded.values.restore(slice(None), values) - values).abs().max() <= error
    assert torch.equal(loaded.residual, state.residual)


@pytest.mark.parametrize("codec", ["exact", "int8", "int4"])
def test_it_is_safetensors_of_the_predicted_size(codec):
    tensors = safetensors.torch.load(random_state(codec)[2].to_bytes())
    del tensors["residual"]
    assert sum(t.nbytes for t in tensors.values()) == state_bytes(SHAPE, torch.float32, codec)


def test_any_flipped_bit_or_cut_is_caught():
    blob = random_state("int4")[2].to_bytes()
    for position in [*range(700), *range(700, len(blob), 97)]:
        damaged = bytearray(blob)
        damaged[position] ^= 1 << position % 8
        for bad in (bytes(damaged), blob[:position]):
            with pytest.raises(CorruptData):
                WindowState.from_bytes(bad)
