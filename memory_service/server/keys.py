"""API keys: whose documents each opens, and what else it may do."""

import hashlib
import secrets
import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from memory_service.arguments import explain
from memory_service.settings import check_tenant
from state_engine.errors import InvalidInput


class Caller(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    tenant: str
    steer: bool = False
    metrics: bool = False

    @classmethod
    def owner(cls, tenant: str) -> Caller:
        return cls(tenant=tenant, steer=True, metrics=True)


class _Entry(Caller):
    key: Annotated[str, Field(pattern="^[!-~]{16,}$", repr=False)]


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")
    keys: Annotated[list[_Entry], Field(min_length=1)]


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them tells nothing about a key's."""
    return hashlib.sha256(key).digest()


class Keys:
    def __init__(self, tenant: str, api_key: str | None = None, file: Path | None = None) -> None:
        """`api_key` is the tenant's own, with every permission."""
        listed = [(entry.key, entry) for entry in _read(file)] if file else []
        keys = [(api_key, Caller.owner(tenant)), *listed] if api_key else listed
        self._callers: dict[bytes, Caller] = {_digest(key.encode()): who for key, who in keys}
        if len(self._callers) < len(keys):
            raise InvalidInput("An API key is listed twice. Give each entry its own.")

    def __bool__(self) -> bool:
        return bool(self._callers)

    def caller(self, key: bytes) -> Caller | None:
        given = _digest(key)
        found = [who for own, who in self._callers.items() if secrets.compare_digest(own, given)]
        return found[0] if found else None


def _read(file: Path) -> list[_Entry]:
    try:
        entries = _File.model_validate(tomllib.loads(file.read_text("utf-8-sig"))).keys
    except OSError as error:
        raise InvalidInput(f"Cannot read '{file}': {error.strerror}.") from None
    except ValidationError as error:
        raise InvalidInput(
            f"In '{file}': {explain(error.errors())} A key is 16 or more visible ASCII characters."
        ) from None
    except ValueError as error:
        raise InvalidInput(f"'{file}' is not TOML: {error}.") from None
    for entry in entries:
        check_tenant(entry.tenant)
    return entries
