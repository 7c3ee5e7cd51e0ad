"""The KV connector that `vllm serve` loads by module path.

vLLM makes one for its scheduler, which decides what moves, and one for its worker, which moves it.
"""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from pydantic import ValidationError
from vllm.distributed.kv_transfer.kv_connector.v1.base import (
    KVConnectorBase_V1,
    KVConnectorMetadata,
    KVConnectorTransferResults,
    SupportsHMA,
)
from vllm.platforms import current_platform

from indexer.storage.stores import open_states
from indexer.storage.stores.base import StateStore
from memory_service.settings import Settings
from memory_service.vllm.paged import PagedCache
from memory_service.vllm.protocol import FIELD, VERSION, Greeting, Identity, Transfer
from memory_service.vllm.transfers import Move, Transfers
from state_engine.architectures import FAMILIES
from state_engine.checkpoint import Checkpoint
from state_engine.errors import MemoryServiceError

_IDLE_WAIT_SECONDS = 0.02  # with nothing to compute, waiting for a fetch beats polling for it


@dataclass
class Moves(KVConnectorMetadata):
    loads: list[Move] = field(default_factory=list)
    saves: list[Move] = field(default_factory=list)
    idle: bool = False


def _check_settings(config: Any) -> None:
    if (kind := config.model_config.hf_config.model_type) not in FAMILIES:
        raise ValueError(
            f"memory-service does not support a '{kind}' model. For one of Mistral's, give "
            "--config-format hf --load-format safetensors --tokenizer-mode hf."
        )
    if config.parallel_config.world_size > 1:
        raise ValueError("memory-service needs the model on one device. Scale with more servers.")
    if config.model_config.quantization or config.model_config.dtype == torch.float16:
        raise ValueError("memory-service needs unquantised weights, in bfloat16 or float32.")
    if config.cache_config.cache_dtype != "auto":
        raise ValueError("memory-service needs --kv-cache-dtype auto.")
    if config.kv_transfer_config.kv_load_failure_policy != "fail":
        # vLLM would recompute the windows together, which can give another answer, in silence.
        raise ValueError(
            "memory-service needs kv_load_failure_policy 'fail'; it recomputes itself."
        )


class StateConnector(KVConnectorBase_V1, SupportsHMA):
    def __init__(self, vllm_config: Any, role: Any, kv_cache_config: Any) -> None:
        super().__init__(vllm_config, role, kv_cache_config)
        _check_settings(vllm_config)
        self._requests: dict[str, tuple[Any, Transfer]] = {}
        self._loads: list[Move] = []
        model = vllm_config.model_config
        revision = getattr(model.revision, "resolved", model.revision)
        self._checkpoint = Checkpoint(model.model, revision, usual_files=())
        self._fingerprint = self._checkpoint.fingerprint

    @cached_property
    def _store(self) -> StateStore:
        # From the environment, since vLLM logs its arguments and a URL may hold a password.
        named = (os.environ.get(f"MEMORY_SERVICE_{name}") for name in ("STATE_STORE", "STORE"))
        return open_states(next(filter(None, named), Settings.store), budget=0)

    # In the scheduler.

    def on_new_request(self, request: Any) -> None:
        try:
            transfer = Transfer.model_validate((request.kv_transfer_params or {}).get(FIELD))
        except ValidationError:
            return
        rest = request.num_prompt_tokens - transfer.loaded_tokens
        fits = rest == transfer.save.tokens if transfer.save else rest > 0
        # Without a salt, loaded blocks would answer plain requests from the prefix cache.
        if fits and request.cache_salt:
            self._requests[request.request_id] = request, transfer

    def may_load_async(self, request: Any) -> bool:
        return FIELD in (request.kv_transfer_params or {})

    def get_num_new_matched_tokens(
        self, request: Any, num_computed_tokens: int
    ) -> tuple[int, bool]:
        if request.request_id not in self._requests:
            return 0, False
        tokens = max(0, self._requests[request.request_id][1].loaded_tokens - num_computed_tokens)
        return tokens, tokens > 0

    def update_state_after_alloc(self, request: Any, blocks: Any, num_external_tokens: int) -> None:
        if num_external_tokens:
            _, transfer = self._requests[request.request_id]
            span = range(transfer.loaded_tokens - num_external_tokens, transfer.loaded_tokens)
            self._loads.append(Move(request.request_id, transfer, span, blocks.get_block_ids()))

    def build_connector_meta(self, scheduler_output: Any) -> Moves:
        moves = Moves(loads=self._loads, idle=not scheduler_output.num_scheduled_tokens)
        self._loads = []
        for name, scheduled in scheduler_output.num_scheduled_tokens.items():
            request, transfer = self._requests.get(name, (None, None))
            if request and transfer and transfer.save:
                start = request.num_computed_tokens
                if span := range(start, min(start + scheduled, request.num_prompt_tokens)):
                    blocks = self._kv_cache_manager.get_block_ids(name)
                    moves.saves.append(Move(name, transfer, span, blocks))
        return moves

    def request_finished_all_groups(
        self, request: Any, block_ids: Any
    ) -> tuple[bool, dict[str, Any] | None]:
        self._requests.pop(request.request_id, None)
        try:
            greeting = Greeting.model_validate((request.kv_transfer_params or {}).get(FIELD))
        except ValidationError:
            return False, None
        found, store_error = False, None
        try:
            found = bool(self._store.present([greeting.look_for]))
        except MemoryServiceError as error:
            store_error = str(error)
        identity = Identity(
            version=VERSION,
            model=self._checkpoint.name,
            fingerprint=self._fingerprint,
            float32=self._vllm_config.model_config.dtype == torch.float32,
            on_cpu=current_platform.is_cpu(),
            found=found,
            store_error=store_error,
        )
        return False, {FIELD: identity.model_dump()}

    # In the worker.

    def register_kv_caches(self, kv_caches: Any) -> None:
        paged = PagedCache(self._vllm_config, self._kv_cache_config)
        config = self._vllm_config.model_config.hf_text_config
        self._transfers = Transfers(self._store, paged, config, self._fingerprint)

    def start_load_kv(self, forward_context: Any, **_: Any) -> None:
        for move in self._get_connector_metadata().loads:
            self._transfers.start_load(move)

    def wait_for_save(self) -> None:
        self._transfers.save(self._get_connector_metadata().saves)

    def get_transfer_results(self, finished_req_ids: set[str]) -> KVConnectorTransferResults:
        self._transfers.forget(finished_req_ids)
        idle = self.has_connector_metadata() and self._get_connector_metadata().idle
        done, failed = self._transfers.finish_loads(_IDLE_WAIT_SECONDS if idle else 0)
        return KVConnectorTransferResults(finished_recving=done, failed_recving=failed)

    def wait_for_layer_load(self, layer_name: str) -> None:
        """Loads end before a request is scheduled."""

    def save_kv_layer(self, *_: Any, **__: Any) -> None:
        """Saves happen after the whole pass, so that they work under CUDA graphs."""
