"""Talks to a vLLM server over its OpenAI-style HTTP interface."""

import os
import secrets
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
from httpx_sse import EventSource

from indexer.storage.keys import PROBE
from indexer.storage.stores.base import StateStore
from memory_service.vllm.protocol import FIELD, VERSION, VLLM_VERSIONS, Greeting, Identity
from state_engine.engine import Engine
from state_engine.errors import InvalidInput, ModelError
from state_engine.model.decoding import Token

_REMEDY = "Start it with `memory-service vllm` and the same --model and --store."
_SAMPLE = "Naïve keepers wound 1,877 clocks — 灯台"


class RequestFailed(ModelError):
    """vLLM took the request and gave it up, as it does when stored state cannot be loaded."""


class VllmClient:
    def __init__(self, url: str, engine: Engine) -> None:
        key = os.environ.get("VLLM_API_KEY")
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {key}"} if key else None,
                timeout=httpx.Timeout(120, connect=3),
                trust_env=False,  # prompts are document text, and must not pass through a proxy
            )
        except httpx.InvalidURL as error:
            raise InvalidInput(f"--vllm-url is not a URL: {error}") from None
        self._address = self._http.base_url.copy_with(userinfo=b"")
        self._engine, self._model = engine, ""

    def check(self, store: StateStore) -> Identity:
        """Makes sure of the version, the connector, the model, the tokenizer and the store."""
        version = self._call("/version")["version"]
        if ".".join(version.split(".")[:2]) not in VLLM_VERSIONS:
            raise self._mismatch(
                f"is version {version}, and the connector needs "
                f"{VLLM_VERSIONS[0]} to {VLLM_VERSIONS[-1]}"
            )
        self._model = self._call("/v1/models")["data"][0]["id"]
        probe = f"{PROBE}-{secrets.token_hex(8)}"
        store.put(probe, b"", used=True)
        try:
            greeting = {FIELD: Greeting(look_for=probe).model_dump()}
            reply = self._call("/v1/completions", self._body([0], 1, kv_transfer_params=greeting))
        finally:
            store.delete([probe])
        answered = (reply.get("kv_transfer_params") or {}).get(FIELD, {})
        if answered.get("version") != VERSION:
            raise self._mismatch("does not run this version's connector")
        identity, ours = Identity(**answered), self._engine.checkpoint
        if identity.fingerprint != ours.fingerprint:
            raise self._mismatch(
                f"serves {identity.model} ({identity.fingerprint}), "
                f"not {ours.name} ({ours.fingerprint})"
            )
        if identity.float32 != (self._engine.hardware.precision == "float32"):
            raise self._mismatch("runs in another precision. Give both sides the same --precision")
        sample = {"model": self._model, "prompt": _SAMPLE, "add_special_tokens": False}
        if self._call("/tokenize", sample)["tokens"] != self._engine.tokenizer.encode(_SAMPLE):
            raise self._mismatch(f"has another tokenizer than {ours.name}")
        if not identity.found:
            raise self._mismatch(
                f"uses another state store. {identity.store_error or ''}".rstrip(". ")
            )
        return identity

    def ping(self) -> None:
        with self._errors():
            self._check_status(self._http.get("/health", timeout=3))

    def generate(
        self, prompt: list[int], max_tokens: int, watched: Sequence[int] = (), **fields: Any
    ) -> Generator[Token]:
        """Closing the generator closes the connection, and vLLM then drops the request."""
        distinct = sorted(set(watched))
        fields |= {"return_token_ids": True, "return_tokens_as_token_ids": True}
        fields |= {"logprobs": len(distinct), "logprob_token_ids": distinct or None}
        body = self._body(prompt, max_tokens, stream=True, **fields)
        with self._errors(), self._http.stream("POST", "/v1/completions", json=body) as response:
            self._check_status(response)
            for event in EventSource(response).iter_sse():
                if event.data == "[DONE]":
                    return
                if "error" in (chunk := event.json()):
                    raise RequestFailed(
                        f"vLLM at {self._address} gave up a request. Its log has the cause."
                    )
                choice = chunk["choices"][0]
                for index, id_ in enumerate(choice["token_ids"] or ()):
                    listed = choice["logprobs"]["top_logprobs"][index]
                    logprobs = [listed[f"token_id:{each}"] for each in watched]
                    yield Token(id_, choice["logprobs"]["token_logprobs"][index], logprobs)
        raise ModelError(f"vLLM at {self._address} stopped in the middle of an answer. Ask again.")

    def _body(self, prompt: list[int], max_tokens: int, **fields: Any) -> dict[str, Any]:
        stop = sorted(self._engine.tokenizer.stop_tokens - {None})
        greedy = {"temperature": 0, "repetition_penalty": 1, "stop_token_ids": stop}
        return {
            "model": self._model,
            "prompt": prompt,
            "max_tokens": max_tokens,
            **greedy,
            **fields,
        }

    def _call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        with self._errors():
            response = self._http.request("POST" if body else "GET", path, json=body)
            self._check_status(response)
            return response.json()

    def _check_status(self, response: httpx.Response) -> None:
        if response.is_error:
            kind = InvalidInput if response.status_code == 400 else ModelError
            cause = response.read().decode(errors="replace")[:400]
            raise kind(f"vLLM at {self._address} answered {response.status_code}: {cause}")

    def _mismatch(self, finding: str) -> ModelError:
        return ModelError(f"vLLM at {self._address} {finding}. {_REMEDY}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, ValueError) as error:
            raise self._mismatch(f"does not answer ({error})") from error
