"""What GET /v1/model says."""

from interp.anatomy import block_stages, sliding_windows
from memory_service.diagnostics.replies import Model
from state_engine.engine import Engine
from state_engine.model.geometry import kv_shape
from state_engine.state.window_state import state_bytes


def describe(engine: Engine, window_tokens: int, signal_layer: int) -> Model:
    config = engine.config
    shape = layers, kv_heads, _, head_dim = kv_shape(config, 1)
    return Model(
        name=engine.checkpoint.name,
        fingerprint=engine.checkpoint.fingerprint,
        architecture=engine.checkpoint.config.model_type,
        device=engine.hardware.device.type,
        precision=engine.hardware.precision,
        layers=layers,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        neurons=config.intermediate_size,
        vocabulary=config.vocab_size,
        block=block_stages(engine.model),
        sliding_windows=sliding_windows(engine.model),
        codec=engine.codec,
        state_bytes_per_token=engine.state_bytes(window_tokens) // window_tokens,
        exact_state_bytes_per_token=state_bytes(shape, engine.hardware.dtype, "exact"),
        boundary_layer=engine.boundary_layer,
        signal_layer=signal_layer,
    )
