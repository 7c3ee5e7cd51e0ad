import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from state_engine.errors import CorruptState
from state_engine.state.window_state import WindowState, state_bytes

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
            with pytest.raises(CorruptState):
                WindowState.from_bytes(bad)


@settings(derandomize=True, deadline=None, database=None)
@given(
    codec=st.sampled_from(["exact", "int8", "int4"]),
    shape=st.tuples(
        st.integers(1, 3), st.integers(1, 3), st.integers(1, 40), st.sampled_from([2, 16])
    ),
    scale=st.sampled_from([0, 1e-6, 1, 1e4]),
    seed=st.integers(0, 2**31),
)
def test_any_state_comes_back_within_half_of_its_own_step(codec, shape, scale, seed):
    exact = scale * torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))
    loaded = WindowState.from_bytes(WindowState.encode(*exact, None, codec).to_bytes())
    for codes, original in zip((loaded.keys, loaded.values), exact, strict=True):
        allowed = 0 if codes.step is None else 0.5 * codes.step + 1e-5 * scale
        assert ((codes.restore(slice(None), original) - original).abs() <= allowed).all()
