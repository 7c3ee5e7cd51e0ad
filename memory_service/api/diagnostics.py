"""/v1/audit, /v1/inject and the other diagnostics."""

from fastapi import APIRouter

from memory_service.api.endpoints import expose
from memory_service.diagnostics.replies import Model
from memory_service.memory import Memory


def routes(memory: Memory) -> APIRouter:
    router = APIRouter()
    for name in ("audit", "ablate", "signals", "inject", "transplant", "lens", "depth"):
        expose(router, f"/{name}", getattr(memory, name))

    @router.get("/model", description=memory.model.__doc__)
    def model() -> Model:
        return memory.model()

    return router
