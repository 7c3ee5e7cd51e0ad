"""Derives a request's body from the signature of the facade method that it calls."""

import inspect
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, create_model

from memory_service.server.access import OwnMemory


def body_of(method: Callable[..., Any], name: str, **more_fields: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in list(inspect.signature(method).parameters.values())[1:]
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields, **more_fields)


def expose(router: APIRouter, method: Callable[..., object], **options: Any) -> None:
    def endpoint(body, memory):  # type: ignore[no-untyped-def]
        return method(memory, **dict(body))

    name = method.__name__
    endpoint.__annotations__ = {
        "body": body_of(method, f"{name.title()}Request"),
        "memory": OwnMemory,
        "return": inspect.signature(method).return_annotation,
    }
    router.post(f"/{name}", name=name, description=inspect.getdoc(method), **options)(endpoint)
