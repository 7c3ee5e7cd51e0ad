"""What the vLLM backend tells the connector, in a request's `kv_transfer_params`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

FIELD = "memory_service"
VERSION = 2
VLLM_VERSIONS = ("0.32", "0.33", "0.34", "0.35", "0.36")

Key = Annotated[str, Field(pattern=r"^[0-9a-z]+-[0-9a-z]+$")]  # also names a file


class Stored(BaseModel):
    key: Key
    tokens: int = Field(gt=0)


class Save(Stored):
    codec: Literal["exact", "int8", "int4"]
    budget: int
    used: bool


class Transfer(BaseModel):
    fingerprint: str
    load: list[Stored] = []  # the prefix, then windows: the prompt starts with their tokens
    captured_at: int  # the position that the windows' keys were computed for
    save: Save | None = None  # the rest of the prompt

    @property
    def loaded_tokens(self) -> int:
        return sum(state.tokens for state in self.load)


class Greeting(BaseModel):
    look_for: Key  # to tell whether both sides use the same store


class Identity(BaseModel):
    version: int
    model: str
    fingerprint: str
    float32: bool
    on_cpu: bool
    found: bool
    store_error: str | None
