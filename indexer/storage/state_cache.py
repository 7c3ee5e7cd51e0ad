"""Gets a window's state from the store, or computes it and keeps it."""

import hashlib
import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, takewhile
from weakref import WeakKeyDictionary

from torch import Tensor

from indexer.errors import StoreError
from indexer.storage.keys import PREFIX, state_key, window_key
from indexer.storage.stores.base import StateStore
from state_engine.engine import Engine
from state_engine.errors import CorruptState
from state_engine.state.window_state import WindowState

_HEADER_BYTES = 1024

_log = logging.getLogger(__name__)
_prefixes_of = WeakKeyDictionary[Engine, dict[str, WindowState]]()  # tenants share them


class StateCache:
    def __init__(self, engine: Engine, store: StateStore, tenant: str) -> None:
        self._engine, self.store, self.tenant = engine, store, tenant
        self._prefixes = _prefixes_of.setdefault(engine, {})

    def key(self, text: str) -> str:
        return state_key(window_key(self.tenant, text), self._engine.state_kind)

    @property
    def prefix_key(self) -> str:
        return state_key(PREFIX, self._engine.state_kind)

    @cached_property
    def prefix(self) -> WindowState:
        return self._get(self.prefix_key, self._engine.capture_prefix, used=False)[0]

    def key_of_prefix(self, tokens: Sequence[int]) -> str:
        if tokens == self._engine.prompt.prefix:
            return self.prefix_key
        digest = hashlib.sha256(repr(list(tokens)).encode()).hexdigest()[:16]
        return state_key(PREFIX, digest + self._engine.state_kind)

    def prefix_of(self, tokens: Sequence[int]) -> WindowState:
        """Any prefix's state, which then stays in memory."""
        if (key := self.key_of_prefix(tokens)) == self.prefix_key:
            return self.prefix
        if key not in self._prefixes:
            capture = partial(self._engine.capture_prefix, tokens)
            self._prefixes[key] = self._get(key, capture, used=True)[0]
        return self._prefixes[key]

    def find(self, text: str) -> WindowState | None:
        return self._find(self.key(text))

    def get(self, text: str) -> tuple[WindowState, bool]:
        """Also gives whether the state was loaded."""
        return self._get(self.key(text), lambda: self._capture(text), used=True)

    def residual(self, text: str) -> Tensor:
        """The window's boundary residual. State that vLLM wrote has none until it is asked for."""
        state, _ = self.get(text)
        if state.residual is None:
            state = replace(state, residual=self._capture(text).residual)
            self._keep(self.key(text), state, used=True)
        assert state.residual is not None
        return state.residual

    def building(self, texts: Sequence[str]) -> Generator[None, None, list[bool]]:
        """Computes windows of one length ahead of any question. Gives which there was room for."""
        windows = list(map(self._engine.prompt.window, texts))
        states = yield from self._engine.capturing(self.prefix, windows)
        kept = []
        for text, state in zip(texts, states, strict=True):
            yield  # a GPU's batch is hundreds of megabytes
            kept.append(self.store.put(self.key(text), self._pack(state), used=False))
        return kept

    def has_room(self, text: str) -> bool:
        used, budget = self.store.usage()
        return used + self._size(text) <= budget

    def missing_that_fit(self, texts: Iterable[str]) -> list[str]:
        """To make room, drops what was built ahead for other models and codecs and never used."""
        missing = self._missing(texts)
        fitting = self._that_fit(missing)
        if len(fitting) < len(missing):
            unused = self.store.keys(only_unused=True)
            if others := [key for key in unused if not key.endswith(self._engine.state_kind)]:
                self.store.delete(others)
                return self._that_fit(missing)
        return fitting

    def all_fit(self, texts: Iterable[str]) -> bool:
        missing = self._missing(texts)
        return len(self._that_fit(missing)) == len(missing)

    def _missing(self, texts: Iterable[str]) -> list[str]:
        by_key = {self.key(text): text for text in texts}
        present = self.store.present(by_key)
        return [text for key, text in by_key.items() if key not in present]

    def _that_fit(self, texts: list[str]) -> list[str]:
        """Tokenises no more of them than that: a full store is asked after every edit."""
        used, budget = self.store.usage()
        totals = accumulate(map(self._size, texts))
        return texts[: sum(1 for _ in takewhile(lambda total: used + total <= budget, totals))]

    def _size(self, text: str) -> int:
        extras = 4 * self._engine.config.hidden_size + _HEADER_BYTES  # the residual, at the most
        return self._engine.state_bytes(len(self._engine.prompt.window(text))) + int(extras)

    def _capture(self, text: str) -> WindowState:
        return self._engine.capture(self.prefix, self._engine.prompt.window(text))

    def _pack(self, state: WindowState) -> bytes:
        return state.to_bytes(engine=self._engine.name)

    def _find(self, key: str) -> WindowState | None:
        try:
            if (blob := self.store.get(key)) is not None:
                return WindowState.from_bytes(blob)
        except (StoreError, CorruptState) as error:
            _log.warning("%s The state is computed again.", error)
        return None

    def _get(
        self, key: str, compute: Callable[[], WindowState], *, used: bool
    ) -> tuple[WindowState, bool]:
        if state := self._find(key):
            return state, True
        state = compute()
        self._keep(key, state, used=used)
        return state, False

    def _keep(self, key: str, state: WindowState, *, used: bool) -> None:
        try:
            self.store.put(key, self._pack(state), used=used)
        except StoreError as error:  # a full store costs the next question time, and no more
            _log.warning("A state was not kept. %s", error)
