"""Runs each diagnostic on its subject, on the scheduler's thread."""

import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Concatenate, Literal

from indexer.storage.measurements import MeasureOnce
from interp.ablation import ablate
from interp.calibration import measure_signal_layer
from interp.context import check_range
from interp.injection import inject
from interp.lens import depth, lens
from interp.results import Ablation, Depth, Lens, Removal, Swap, Transplant
from interp.signal import parse_signals
from interp.swap import swap
from interp.transplant import transplant
from memory_service.arguments import Target
from memory_service.diagnostics.audit import audit
from memory_service.diagnostics.description import describe
from memory_service.diagnostics.replies import Audit, Injection, Model, Signals
from memory_service.diagnostics.signals import derive_signals
from memory_service.diagnostics.subjects import Subjects
from memory_service.errors import WrongModel
from memory_service.records import Steering
from state_engine.engine import Engine
from state_engine.errors import InvalidInput
from state_engine.scheduler import Scheduler

_FREE_TOKENS, _MOST_REPLAYED_TOKENS = 8, 64


def _replayed_tokens(*shown: list[int]) -> int:
    return min(max(_FREE_TOKENS, *map(len, shown)), _MOST_REPLAYED_TOKENS)


def _scheduled[**P, T](
    method: Callable[Concatenate[Diagnostics, P], T],
) -> Callable[Concatenate[Diagnostics, P], T]:
    @functools.wraps(method)
    def run(self: Diagnostics, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._scheduler.run(lambda: method(self, *args, **kwargs))

    return run


class Diagnostics:
    def __init__(
        self, engine: Engine, subjects: Subjects, scheduler: Scheduler, measure_once: MeasureOnce
    ) -> None:
        self._engine, self._subjects = engine, subjects
        self._scheduler, self._measure_once = scheduler, measure_once

    def signal_layer(self, chosen: int | None = None) -> int:
        """The default is measured once for each model."""
        if chosen is not None:
            check_range("layer", chosen, self._engine.config.num_hidden_layers)
            return chosen

        def measure() -> str:
            return str(self._scheduler.run(lambda: measure_signal_layer(self._engine)))

        name = f"signal layer of {self._engine.checkpoint.fingerprint}"
        return int(self._measure_once(name, measure))

    def steering(self, signals: str, layer: int | None, model: str | None) -> Steering:
        """Checks signals that a caller has sent."""
        parse_signals(signals)
        if model not in (None, (checkpoint := self._engine.checkpoint).fingerprint):
            raise WrongModel(
                f"The signals are for model {model}, and this is {checkpoint.fingerprint} "
                f"({checkpoint.name}). 'model' is the fingerprint that came with the signals."
            )
        return Steering(signals=signals, layer=self.signal_layer(layer))

    @_scheduled
    def audit(
        self,
        target: Target,
        max_tokens: int,
        rival: int | str | None,
        head: tuple[int, int] | None,
        token: int | None,
        check: bool,
        max_parts: int,
    ) -> Audit:
        refusal = self._subjects.refusal(target)
        if refusal and refusal.cause == "too_long":
            return Audit(found=False, refusal=refusal)
        subject = self._subjects.open_decisive(target)
        rival_token = None if rival is None else subject.context.token(rival)
        tokens = subject.answer_tokens(target.answer, max_tokens)
        if tokens == [rival_token]:
            raise InvalidInput("The rival is the answer's own token. Name another.")
        return audit(subject, tokens, rival_token, head, token, check, max_parts, refusal)

    @_scheduled
    def ablate(
        self, target: Target, max_tokens: int, removal: Removal, controls: int, seed: int
    ) -> Ablation:
        subject = self._subjects.open_decisive(target)
        tokens = subject.answer_tokens(target.answer, max_tokens)
        return ablate(subject.context, tokens, removal, controls, seed)

    @_scheduled
    def swap(
        self,
        target: Target,
        max_tokens: int,
        layers: tuple[int, int | None],
        controls: int,
        seed: int,
    ) -> Swap:
        subject = self._subjects.open_decisive(target)
        tokens = subject.answer_tokens(target.answer, max_tokens)
        return swap(subject.context, tokens, *layers, controls, seed)

    @_scheduled
    def signals(
        self, target: Target, source: Target | str | None, layer: int | None, probability: float
    ) -> Signals:
        """`source` has the document: it is a past answer, or a text."""
        subjects = self._subjects
        subject = subjects.open(target)
        opened = subjects.open(source) if isinstance(source, Target) else source
        at = self.signal_layer(layer)
        return derive_signals(subjects, subject, target.answer, opened, at, probability)

    @_scheduled
    def inject(
        self, target: Target, steering: Steering, without_windows: bool, max_tokens: int | None
    ) -> Injection:
        signals, context = parse_signals(steering.signals), self._subjects.open(target).context
        context.drop_steering()
        length = max_tokens or max(len(signals) + _FREE_TOKENS, _replayed_tokens(context.shown))
        with context.without(range(len(context.windows))) if without_windows else nullcontext():
            _, injected = inject(context, signals, steering.layer, length)
            baseline = context.decode(length)[1]
        return Injection(baseline=baseline, injected=injected, layer=steering.layer)

    @_scheduled
    def transplant(
        self,
        target: Target,
        donor: Target,
        layer: int | None,
        positions: Literal["all", "last", "boundary"] | Sequence[int],
        sweep: bool,
        max_tokens: int | None,
    ) -> Transplant:
        stored_at = self._engine.boundary_layer
        if positions == "boundary" and layer not in (None, stored_at):
            raise InvalidInput(f"Boundary residuals enter layer {stored_at}. Leave 'layer' out.")
        subject = self._subjects.open(target)
        source = self._subjects.open(donor, "donor or donor_answer_id")
        return transplant(
            subject.context,
            source.context,
            self._subjects.boundary_residual(source),
            stored_at if layer is None else layer,
            positions if isinstance(positions, str) else list(positions),
            max_tokens or _replayed_tokens(subject.context.shown, source.context.shown),
            sweep,
        )

    @_scheduled
    def lens(self, target: Target, token: int, paths: Sequence[int | str]) -> Lens:
        subject = self._subjects.open_decisive(target)
        *before, followed = subject.answer_up_to(target.answer, token)
        return lens(subject.context, before, followed, list(map(subject.context.token, paths)))

    @_scheduled
    def depth(self, target: Target, token: int) -> Depth:
        subject = self._subjects.open_decisive(target)
        return depth(subject.context, subject.answer_up_to(target.answer, token)[:-1])

    @_scheduled
    def model(self, window_tokens: int) -> Model:
        return describe(self._engine, window_tokens, self.signal_layer())
