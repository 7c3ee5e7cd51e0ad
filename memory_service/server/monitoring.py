"""Prometheus metrics, and a log line for each request."""

import logging
import re
import secrets
import time
from collections.abc import Generator
from contextlib import closing

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from indexer.errors import StoreError
from indexer.storage.stores.base import StateStore
from memory_service.replies import Answer
from memory_service.server.admission import Queues
from memory_service.server.logs import request_id

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
_CLIENT_LEFT = 499
_METHODS = ("GET", "POST", "PUT", "DELETE")

_log = logging.getLogger("memory_service.requests")


class Metrics:
    def __init__(self, states: StateStore, queues: Queues) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def metric(kind: type, name: str, about: str, *labels: str, **more: object):  # type: ignore[no-untyped-def]
            return kind(f"memory_service_{name}", about, labels, registry=self.registry, **more)

        def usage(field: str) -> float:
            try:
                return float(getattr(states.usage(), field))
            except StoreError:
                return float("nan")

        self.requests = metric(
            Histogram, "request_seconds", "Requests.", "method", "route", "status", buckets=_SECONDS
        )
        self._stages = metric(Histogram, "stage_seconds", "Stages.", "stage", buckets=_SECONDS)
        self._answers = metric(Counter, "answers", "Questions, by outcome.", "found")
        self._windows = metric(
            Counter, "windows_read", "Windows, by their state's source.", "state"
        )
        metric(Gauge, "state_bytes", "Stored state.").set_function(lambda: usage("used"))
        metric(Gauge, "state_budget_bytes", "Room for it.").set_function(lambda: usage("budget"))
        depth = metric(Gauge, "queue_depth", "Requests that run or wait.", "queue")
        for name, queue in queues.by_name.items():
            depth.labels(name).set_function(lambda queue=queue: queue.depth)

    def observed[E](self, events: Generator[E]) -> Generator[E]:
        with closing(events):
            for event in events:
                if isinstance(event, Answer):
                    self._observe(event)
                yield event

    def _observe(self, answer: Answer) -> None:
        self._answers.labels(str(answer.found).lower()).inc()
        for stage, milliseconds in answer.timings_ms:
            if milliseconds:
                self._stages.labels(stage).observe(milliseconds / 1000)
        for source in answer.sources:
            if source.state != "unread":
                self._windows.labels(source.state).inc()


class RequestLog:
    """Names the route's pattern and never the path, which a caller could fill with any text."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id.set(given if re.fullmatch(r"[\w-]{1,64}", given) else secrets.token_hex(8))
        started, status = time.perf_counter(), _CLIENT_LEFT

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id.get()
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", "")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            self._metrics.requests.labels(method, route, status).observe(seconds)
            caller = scope.get("state", {}).get("caller")
            fields = {"method": method, "route": route, "status": status}
            fields |= {"ms": round(1000 * seconds, 1), "tenant": caller and caller.tenant}
            is_a_probe = route in ("/healthz", "/readyz") and status == 200
            _log.log(
                logging.DEBUG if is_a_probe else logging.INFO, "request", extra={"with": fields}
            )
