"""Derives a request's body from the signature of the facade method that it calls."""

import inspect
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, create_model


def body_of(method: Callable[..., Any], name: str, **more_fields: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in inspect.signature(method).parameters.values()
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields, **more_fields)


def expose(router: APIRouter, path: str, method: Callable[..., object]) -> None:
    def endpoint(body):  # type: ignore[no-untyped-def]
        return method(**dict(body))

    endpoint.__annotations__ = {
        "body": body_of(method, f"{method.__name__.title()}Request"),
        "return": inspect.signature(method).return_annotation,
    }
    router.post(path, name=method.__name__, description=inspect.getdoc(method))(endpoint)
