"""The options that every front shares."""

import re
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from platformdirs import user_data_dir

from state_engine.errors import InvalidInput

Kind = Literal["fact", "verdict", "calculation", "explanation", "list", "summary"]

CODECS = ("exact", "int8", "int4")
DEFAULT_MAX_TOKENS = 512
DEFAULT_MIN_CONFIDENCE = 0.05
DEFAULT_MAX_QUEUE = 64
_WINDOW_TOKENS = range(32, 513)


def parse_size(size: str | int) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match:
        raise InvalidInput(f"'{size}' is not a size. Write it as 500MB, 20GB or 4GiB.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def check_tenant(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]{1,40}", name):
        raise InvalidInput("A tenant's name is 1 to 40 of a-z, 0-9, '_' and '-'.")
    return name


def _setting(
    default: object, about: str, shape: str | tuple[str, ...] | None = None, *, secret: bool = False
) -> Any:
    """`shape` is what the help shows in the value's place, or else the values that are allowed."""
    metadata = {"help": about, "choices" if isinstance(shape, tuple) else "metavar": shape}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each is a keyword of `Memory`. The command line derives its option, variable and help."""

    store: str = _setting(
        user_data_dir("memory-service"),
        "A folder, or redis://host:port/db.",
        "FOLDER|URL",
        secret=True,
    )
    state_store: str | None = _setting(
        None, "A separate store for state.  [default: the same]", "FOLDER|URL", secret=True
    )
    durable_store: bool = _setting(
        False, "State that Redis loses no write, though appendonly is off or hidden."
    )
    model: str = _setting(
        "HuggingFaceTB/SmolLM3-3B",
        "A Gemma 3, SmolLM, Granite, Llama, Mistral or Qwen chat model.",
        "NAME|FOLDER",
    )
    revision: str | None = _setting(
        None, "The model's revision on the Hub.  [default: the one downloaded]", "COMMIT"
    )
    state_budget: str | int | None = _setting(
        None, "Room for state, such as 20GB.  [default: a share of the store]", "SIZE"
    )
    codec: str = _setting("int4", "How keys and values are stored.", CODECS)
    window_tokens: int = _setting(160, "The most tokens in a window of a new document.", "N")
    device: str = _setting("auto", "Where the models run.", ("auto", "cpu", "cuda", "mps"))
    precision: str = _setting(
        "auto", "The arithmetic of the language model.", ("auto", "int8", "bfloat16", "float32")
    )
    vllm_url: str | None = _setting(
        None, "Read and build state with this vLLM server.", "URL", secret=True
    )
    read_mode: str = _setting(
        "auto",
        "Load windows' state, or prefill their text. auto takes the faster.",
        ("auto", "state", "prefill"),
    )
    index_memory: str | int = _setting("1GB", "The most memory for routing indexes.", "SIZE")
    embedder: str = _setting(
        "ibm-granite/granite-embedding-107m-multilingual",
        "The sentence-transformers model that shortlists windows.",
        "NAME|FOLDER",
    )
    reranker: str = _setting(
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "The cross-encoder that ranks English windows.",
        "NAME|FOLDER",
    )
    multilingual_reranker: str = _setting(
        "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
        "The reranker for every other language.",
        "NAME|FOLDER",
    )
    state_routing: bool = _setting(
        False, "Let the model's attention help to rank the best windows."
    )
    tenant: str = _setting("default", "Whose documents to use.", "NAME")

    def __post_init__(self) -> None:
        check_tenant(self.tenant)
        parse_size(self.state_budget or 0)
        if self.state_routing and self.vllm_url:
            raise InvalidInput("vLLM gives out no attention. Leave out --state-routing.")
        for each in fields(self):
            if (choices := each.metadata.get("choices")) and getattr(
                self, each.name
            ) not in choices:
                raise InvalidInput(f"{each.name} must be one of {', '.join(choices)}.")
        if self.window_tokens not in _WINDOW_TOKENS:
            raise InvalidInput(
                f"A window holds {_WINDOW_TOKENS[0]} to {_WINDOW_TOKENS[-1]} tokens, "
                f"not {self.window_tokens}."
            )

    def check_workers_can_share(self) -> None:
        if "://" not in self.store:
            raise InvalidInput("Workers share their jobs through Redis. Give --store a Redis URL.")

    @property
    def state_location(self) -> str:
        return str(self.state_store or self.store)

    @property
    def state_budget_bytes(self) -> int | None:
        return None if self.state_budget is None else parse_size(self.state_budget)
