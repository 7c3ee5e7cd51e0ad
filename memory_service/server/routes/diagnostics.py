"""/v1/audit, /v1/inject and the other diagnostics."""

from fastapi import APIRouter, Depends

from memory_service.diagnostics.replies import Model
from memory_service.memory import Memory
from memory_service.server.access import OwnMemory, may_steer
from memory_service.server.routes.endpoints import expose

router = APIRouter(prefix="/v1")

for name in ("audit", "ablate", "swap", "lens", "depth"):
    expose(router, getattr(Memory, name))
for name in ("signals", "inject", "transplant"):
    expose(router, getattr(Memory, name), dependencies=[Depends(may_steer)])


@router.get("/model", description=Memory.model.__doc__)
def model(memory: OwnMemory) -> Model:
    return memory.model()
