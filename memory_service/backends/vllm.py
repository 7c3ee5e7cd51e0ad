"""Runs the language model in a vLLM server. This process needs the tokenizer, and no weights."""

import hashlib
import secrets
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from indexer.errors import StoreError
from indexer.storage.state_cache import StateCache
from memory_service.backends.protocol import Queued
from memory_service.backends.vllm_client import RequestFailed, VllmClient
from memory_service.replies import ReadMode
from memory_service.vllm.protocol import FIELD, Identity, Save, Stored, Transfer
from state_engine.cancellation import check_not_cancelled
from state_engine.engine import Engine
from state_engine.model.decoding import Token
from state_engine.scheduler import Scheduler

_BUILDS_AT_ONCE_ON_A_GPU = 16


class VllmBackend:
    name = "vllm"

    def __init__(
        self, client: VllmClient, engine: Engine, states: StateCache, scheduler: Scheduler
    ) -> None:
        self.client = client
        self._engine, self._states, self._scheduler = engine, states, scheduler
        self._prefix = Stored(key=states.prefix_key, tokens=len(engine.prompt.prefix))
        self._saved_prefixes: set[str] = set()  # the connector keeps them, even with no room

    @cached_property
    def _identity(self) -> Identity:
        identity = self.client.check(self._states.store)
        if not self._states.store.present([self._prefix.key]):
            self._save_prefix()
        return identity

    @property
    def on_cpu(self) -> bool:
        return self._identity.on_cpu

    def prepare(self) -> None:
        self._identity  # noqa: B018

    def batches(self, windows: Sequence[str]) -> list[Sequence[str]]:
        size = 1 if self.on_cpu else _BUILDS_AT_ONCE_ON_A_GPU
        return [windows[first : first + size] for first in range(0, len(windows), size)]

    def build(self, batch: Sequence[str]) -> list[bool]:
        self._scheduler.wait_until_idle()
        with ThreadPoolExecutor(len(batch)) as requests:
            return list(requests.map(partial(self._save_window, used=False), batch))

    def store(self, windows: Sequence[str]) -> list[bool]:
        keys = list(map(self._states.key, windows))
        present = list(map(self._states.store.present(keys).__contains__, keys))
        for text, is_present in zip(windows, present, strict=True):
            if not is_present:
                self._save_window(text, used=True)
        return present

    def run_answer[T](self, events: Generator[T]) -> Generator[T]:
        with self._scheduler.busy():
            yield from events

    def room_for(self, windows: int) -> AbstractContextManager[None]:
        return nullcontext()  # vLLM has a scheduler of its own

    def load(self, prefix: list[int], windows: Sequence[str], mode: ReadMode) -> VllmWindows:
        states, tokens = self._states, list(map(self._engine.prompt.window, windows))
        # Equal salts share vLLM's prefix cache, which serves the prefix where it is prefilled.
        prefilled = partial(self._generate, salt=states.key("prefill"))
        before = list(chain(prefix, *tokens))
        loaded = VllmWindows("prefill", [False] * len(windows), before, prefilled, None)
        if mode == "prefill" or not windows:
            return loaded
        first = Stored(key=states.key_of_prefix(prefix), tokens=len(prefix))
        pairs = zip(map(states.key, windows), map(len, tokens), strict=True)
        load = [first, *(Stored(key=key, tokens=count) for key, count in pairs)]

        def repair() -> None:
            self._save_prefix(prefix)
            for index, text in enumerate(windows):
                if states.find(text) is None:
                    loaded.were_stored[index] = False
                    self._save_window(text, used=True)

        with suppress(RequestFailed, StoreError):
            if first.key not in self._saved_prefixes and not states.store.present([first.key]):
                self._save_prefix(prefix)
            loaded.mode, loaded.were_stored = "state", self.store(windows)
            # Equal keys mean equal blocks, so only such requests share the prefix cache.
            salt = hashlib.sha256(" ".join(each.key for each in load).encode()).hexdigest()
            transfer = self._transfer(load)
            loaded.loading = partial(self._generate, salt=salt, transfer=transfer, repair=repair)
        return loaded

    def _transfer(self, load: list[Stored], save: Save | None = None) -> Transfer:
        return Transfer(
            fingerprint=self._engine.checkpoint.fingerprint,
            load=load,
            save=save,
            captured_at=self._prefix.tokens,
        )

    def _generate(
        self,
        prompt: list[int],
        max_tokens: int,
        watched: Sequence[int] = (),
        *,
        salt: str,
        transfer: Transfer | None = None,
        repair: Callable[[], None] | None = None,
    ) -> Generator[Token]:
        """Asks again after one repair: a load can fail part-way."""
        fields: dict[str, object] = {"cache_salt": salt}
        if transfer:
            fields["kv_transfer_params"] = {FIELD: transfer.model_dump()}
            fields["priority"] = int(bool(transfer.save and not transfer.save.used))  # 0 is first
        done: list[int] = []
        while len(done) < max_tokens:
            try:
                rest = self.client.generate(
                    prompt + done, max_tokens - len(done), watched, **fields
                )
                with closing(rest):
                    for token in rest:
                        done.append(token.id)
                        yield token
                        check_not_cancelled()
                return
            except RequestFailed:
                if not repair:
                    raise
                self.client.check(self._states.store)  # it may have restarted as another server
                repair()
                repair = None

    def _save(
        self, stored: Stored, prompt: list[int], codec: str, *, used: bool, is_prefix: bool = False
    ) -> None:
        budget = self._states.store.usage().budget
        save = Save.model_validate({**dict(stored), "codec": codec, "budget": budget, "used": used})
        transfer = self._transfer([] if is_prefix else [self._prefix], save)
        # A salt of its own: tokens that came from the prefix cache would not be saved.
        salt = secrets.token_hex(16)
        repair = None if is_prefix else self._save_prefix
        list(self._generate(prompt, 1, salt=salt, transfer=transfer, repair=repair))

    def _save_prefix(self, other: list[int] | None = None) -> None:
        tokens = other or self._engine.prompt.prefix
        stored = Stored(key=self._states.key_of_prefix(tokens), tokens=len(tokens))
        self._save(stored, tokens, "exact", used=stored != self._prefix, is_prefix=True)
        self._saved_prefixes.add(stored.key)

    def _save_window(self, text: str, *, used: bool) -> bool:
        key, tokens = self._states.key(text), self._engine.prompt.window(text)
        stored, prompt = Stored(key=key, tokens=len(tokens)), self._engine.prompt.prefix + tokens
        self._save(stored, prompt, self._engine.codec, used=used)
        return bool(self._states.store.present([key]))


type Generate = Callable[[list[int], int, Sequence[int]], Generator[Token]]


@dataclass
class VllmWindows:
    """Each run is a request of its own. vLLM's prefix cache keeps what they share."""

    mode: ReadMode
    were_stored: list[bool]
    before: list[int]  # the tokens of the prefix and the windows
    prefilling: Generate
    loading: Generate | None
    has_run: bool = False

    def generate(
        self, prompt: list[int], max_tokens: int, watched: Sequence[int] = ()
    ) -> Generator[Token]:
        """Where the store cannot hold the windows' state, they are read by prefill."""
        if self.loading:
            try:
                with closing(self.loading(self.before + prompt, max_tokens, watched)) as tokens:
                    for token in tokens:
                        self.has_run = True
                        yield token
                return
            except RequestFailed, StoreError:
                if self.has_run:  # one answer must not come from both read modes
                    raise
        self.mode, self.were_stored, self.loading = "prefill", [False] * len(self.were_stored), None
        yield from self.prefilling(self.before + prompt, max_tokens, watched)

    def scoring(self, prompt: list[int], tokens: Sequence[int]) -> Queued[Sequence[float]]:
        def result() -> Sequence[float]:
            (token,) = self.generate(prompt, 1, tokens)
            return token.watched

        return nullcontext(result)
