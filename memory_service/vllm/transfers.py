"""The connector's side in vLLM's worker: moves state between the store and the paged cache.

vLLM gives its cache nearly all of a GPU's memory, so one state at a time is laid out beside it.
"""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import torch
from vllm.logger import init_logger

from indexer.errors import NotFound
from indexer.storage.keys import PREFIX, window_of
from indexer.storage.stores.base import StateStore
from memory_service.errors import WrongModel
from memory_service.vllm.paged import Blocks, PagedCache
from memory_service.vllm.protocol import Save, Stored, Transfer
from state_engine.model.geometry import kv_shape, rotary_frequencies
from state_engine.model.kv_cache import KVCache
from state_engine.state.join import append_state
from state_engine.state.window_state import WindowState

_log = init_logger(f"vllm.{__name__}")


@dataclass(frozen=True)
class Move:
    request: str
    transfer: Transfer
    span: range  # the positions to load, or those that this step computes and is to save
    blocks: Blocks


def _encoded(cache: KVCache, save: Save) -> WindowState:
    keys, values = cache.keys[:, :, : save.tokens], cache.values[:, :, : save.tokens]
    state, host = WindowState.encode(keys, values, None, save.codec), torch.device("cpu")
    return WindowState(state.keys.to(host), state.values.to(host), None)


class Transfers:
    def __init__(self, store: StateStore, paged: PagedCache, config: Any, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        self._store, self._paged, self._config = store, paged, config
        self._frequencies = rotary_frequencies(config).to(paged.device)
        self._threads = ThreadPoolExecutor(8, "store")
        self._prefixes: dict[str, WindowState] = {}
        self._loading: list[tuple[Move, list[Future[WindowState]]]] = []
        self._saving: dict[str, KVCache] = {}  # a prefill can take several steps
        self._closed: set[str] = set()  # requests that are saved, or may have missed a step

    def start_load(self, move: Move) -> None:
        self._loading.append(
            (move, [self._threads.submit(self._fetch, s) for s in move.transfer.load])
        )

    @torch.inference_mode()
    def finish_loads(self, patience: float) -> tuple[set[str], set[str]]:
        """Writes what has arrived. Gives the requests that are done, and those that failed."""
        wait([fetch for _, fetches in self._loading[:1] for fetch in fetches], patience)
        done, failed = set(), set()
        for move, fetches in self._loading:
            if not all(fetch.done() for fetch in fetches):
                continue
            done.add(move.request)
            try:
                if move.transfer.fingerprint != self._fingerprint:
                    raise WrongModel("The state is another model's.")
                offset = 0
                for fetch in fetches:
                    self._write(move, fetch.result(), offset)
                    offset += fetch.result().tokens
            except Exception as error:  # any other way out would take the whole server down
                _log.warning("Stored state could not be loaded: %r", error)
                failed.add(move.request)
        self._loading = [entry for entry in self._loading if entry[0].request not in done]
        return done, failed

    def _write(self, move: Move, state: WindowState, offset: int) -> None:
        if span := range(max(offset, move.span.start), offset + state.tokens):
            captured_at = move.transfer.captured_at if offset else 0
            cache = self._new_cache(state.tokens)
            append_state(cache, state, captured_at - offset, self._frequencies)
            self._paged.write(cache, offset, span, move.blocks)

    def save(self, moves: list[Move]) -> None:
        """Returns once the states are stored, so that they are there when vLLM replies."""
        try:
            for put in [self._threads.submit(self._put, *done) for done in self._gather(moves)]:
                put.result()
        except Exception as error:  # any other way out would take the whole server down
            _log.warning("A state was not kept: %r", error)
            self._closed.update(move.request for move in moves)

    @torch.inference_mode()
    def _gather(self, moves: list[Move]) -> list[tuple[Save, WindowState]]:
        """Copies out what this step computed. Gives the states that are now whole."""
        whole = []
        for move in moves:
            save, start = move.transfer.save, move.transfer.loaded_tokens
            if (
                not save
                or move.request in self._closed
                or move.transfer.fingerprint != self._fingerprint
            ):
                continue
            if move.request not in self._saving:
                self._saving[move.request] = self._new_cache(save.tokens)
            self._paged.read(self._saving[move.request], start, move.span, move.blocks)
            if move.span.stop == start + save.tokens:
                whole.append((save, _encoded(self._saving.pop(move.request), save)))
                self._closed.add(move.request)
        return whole

    def _put(self, save: Save, state: WindowState) -> None:
        if window_of(save.key) == PREFIX:
            self._prefixes[save.key] = state
        self._store.budget = save.budget
        self._store.put(save.key, state.to_bytes(engine="vllm"), used=save.used)

    def forget(self, requests: set[str]) -> None:
        self._closed -= requests
        for request in requests:
            self._saving.pop(request, None)

    def _new_cache(self, tokens: int) -> KVCache:
        return KVCache.empty(kv_shape(self._config, tokens), self._paged.dtype, self._paged.device)

    def _fetch(self, stored: Stored) -> WindowState:
        if (state := self._prefixes.get(stored.key)) is None:
            if (blob := self._store.get(stored.key)) is None:
                raise NotFound("A state has been evicted.")
            state = WindowState.from_bytes(blob)
            if window_of(stored.key) == PREFIX:
                self._prefixes[stored.key] = state
        if state.tokens != stored.tokens:
            raise NotFound(f"A state has {state.tokens} tokens, not {stored.tokens}.")
        return state
