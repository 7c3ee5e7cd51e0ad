"""A server's log: one JSON object a line, with nothing of a document or a question in it."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from indexer.errors import StoreError
from state_engine.errors import ModelError

request_id: ContextVar[str] = ContextVar("request_id", default="")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip(),
            **({"request_id": request_id.get()} if request_id.get() else {}),
            **getattr(record, "with", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Any other error's message may quote the text that caused it.
            is_safe = isinstance(error, ModelError | StoreError | OSError)
            entry["error"] = type(error).__name__ + (f": {error}" if is_safe else "")
            frames = traceback.extract_tb(error.__traceback__)
            entry["stack"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps(entry)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("memory_service", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
