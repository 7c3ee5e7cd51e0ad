"""The diagnostic methods of `Memory`. Each takes either a `prompt` or an `answer_id`.

Their imports are inside them, so that commands that run no model do not wait for torch.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Concatenate, Literal

from pydantic import Field

from interp.results import Ablation, Depth, Lens, Removal, Swap, Transplant
from interp.signal import parse_signals
from memory_service.arguments import (
    Documents,
    Id,
    Indices,
    MaxTokens,
    Pairs,
    Passage,
    Question,
    SignalDigits,
    TokenChoice,
    TokenIndex,
    check_fingerprint,
    checked,
)
from memory_service.diagnostics.replies import Audit, Injection, Model, Signals
from memory_service.replies import whole
from memory_service.runtime import Parts
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service.diagnostics.subjects import Subject


_FREE_TOKENS, _MOST_REPLAYED_TOKENS = 8, 64


def _replayed_tokens(*shown: list[int]) -> int:
    return min(max(_FREE_TOKENS, *map(len, shown)), _MOST_REPLAYED_TOKENS)


def _on_the_model[**P, T](
    method: Callable[Concatenate[Diagnostics, P], T],
) -> Callable[Concatenate[Diagnostics, P], T]:
    @functools.wraps(method)
    def run(self: Diagnostics, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.parts.compute.run(lambda: method(self, *args, **kwargs))

    return run


class Diagnostics:
    parts: Parts

    @_on_the_model
    @checked
    def audit(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        rival: TokenChoice | None = None,
        head: tuple[int, int] | None = None,
        token: int | None = None,
        check: bool = False,
        max_tokens: MaxTokens = 1,
        max_parts: Annotated[int, Field(ge=0, le=1_000_000)] = 100_000,
    ) -> Audit:
        """Splits each answer token's logit into the embedding, MLPs, and heads by source."""
        from memory_service.diagnostics.audit import audit
        from memory_service.diagnostics.subjects import refusal_of

        refusal = refusal_of(self.parts, prompt, answer_id) if answer is None else None
        if refusal and refusal.cause == "too_long":
            return Audit(found=False, refusal=refusal)
        subject = self._explained(prompt, answer_id, answer)
        rival_token = None if rival is None else subject.context.token(rival)
        tokens = subject.answer_tokens(answer, max_tokens)
        if tokens == [rival_token]:
            raise InvalidInput("The rival is the answer's own token. Name another.")
        return audit(subject, tokens, rival_token, head, token, check, max_parts, refusal)

    @_on_the_model
    @checked
    def ablate(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        heads: Pairs = (),
        mlps: Indices = (),
        neurons: Pairs = (),
        windows: Indices = (),
        controls: Annotated[int, Field(ge=0, le=32)] = 3,
        seed: int = 0,
        max_tokens: MaxTokens = 1,
    ) -> Ablation:
        """Removes heads, MLPs, neurons or windows, beside as many random ones."""
        from interp.ablation import ablate

        subject = self._explained(prompt, answer_id, answer)
        removal = Removal(list(heads), list(mlps), list(neurons), list(windows))
        tokens = subject.answer_tokens(answer, max_tokens)
        return ablate(subject.context, tokens, removal, controls, seed)

    @_on_the_model
    @checked
    def swap(
        self,
        answer_id: Id | None = None,
        *,
        layer: int,
        donor_layer: int | None = None,
        prompt: Passage | None = None,
        answer: Question | None = None,
        controls: Annotated[int, Field(ge=0, le=32)] = 3,
        seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
        max_tokens: MaxTokens = 1,
    ) -> Swap:
        """Puts another layer's MLP in place of a layer's own, beside random changes as large."""
        from interp.swap import swap

        subject = self._explained(prompt, answer_id, answer)
        tokens = subject.answer_tokens(answer, max_tokens)
        return swap(subject.context, tokens, layer, donor_layer, controls, seed)

    @checked
    def signals(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Question | None = None,
        answer: Question | None = None,
        context: Passage | None = None,
        documents: Documents = None,
        layer: int | None = None,
        probability: Annotated[float, Field(gt=0, lt=1)] = 0.9,
    ) -> Signals:
        """Derives the eight-byte signals that make a prompt, or a past question, give an answer."""
        from memory_service.diagnostics.signals import derive_signals

        if sum(each is not None for each in (answer_id, context, documents)) > 1:
            raise InvalidInput("Give only one of answer_id, context and documents.")
        read = None
        if prompt and not (context or answer_id) and (documents or not answer):
            read = whole(self.parts.pipeline.answer(prompt, documents, 32, kind="fact")).id

        def derive() -> Signals:
            subject = self._subject(prompt, answer_id)
            source = self._subject(None, read) if read else context
            at = self.parts.signal_layer(layer)
            return derive_signals(self.parts, subject, answer, source, at, probability)

        return self.parts.compute.run(derive)

    @_on_the_model
    @checked
    def inject(
        self,
        answer_id: Id | None = None,
        *,
        signals: SignalDigits,
        prompt: Passage | None = None,
        layer: int | None = None,
        model: Id | None = None,
        without_windows: bool = False,
        max_tokens: MaxTokens | None = None,
    ) -> Injection:
        """Runs with and without signals. By default it goes on for eight tokens after them."""
        from interp.injection import inject

        parsed, at = parse_signals(signals), self.parts.signal_layer(layer)
        check_fingerprint(self.parts.engine.checkpoint, model)
        context = self._subject(prompt, answer_id).context
        context.drop_steering()
        length = max_tokens or max(len(parsed) + _FREE_TOKENS, _replayed_tokens(context.shown))
        with context.without(range(len(context.windows))) if without_windows else nullcontext():
            _, injected = inject(context, parsed, at, length)
            return Injection(baseline=context.decode(length)[1], injected=injected, layer=at)

    @_on_the_model
    @checked
    def transplant(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        donor: Passage | None = None,
        donor_answer_id: Id | None = None,
        layer: int | None = None,
        positions: Literal["all", "last", "boundary"]
        | Annotated[Indices, Field(min_length=1)] = "all",
        sweep: bool = False,
        max_tokens: MaxTokens | None = None,
    ) -> Transplant:
        """Replaces the residual entering a layer with a donor's. Tokens are paired from the end."""
        from interp.transplant import transplant
        from memory_service.diagnostics.subjects import boundary_residual

        stored_at = self.parts.engine.boundary_layer
        if positions == "boundary" and layer not in (None, stored_at):
            raise InvalidInput(f"Boundary residuals enter layer {stored_at}. Leave 'layer' out.")
        subject = self._subject(prompt, answer_id)
        source = self._subject(donor, donor_answer_id, "donor or donor_answer_id")
        return transplant(
            subject.context,
            source.context,
            boundary_residual(self.parts, source),
            stored_at if layer is None else layer,
            positions if isinstance(positions, str) else list(positions),
            max_tokens or _replayed_tokens(subject.context.shown, source.context.shown),
            sweep,
        )

    @_on_the_model
    @checked
    def lens(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        token: TokenIndex = 0,
        paths: Annotated[tuple[TokenChoice, ...], Field(max_length=32)] = (),
    ) -> Lens:
        """Shows the top tokens at every layer, where one of the answer's tokens is predicted."""
        from interp.lens import lens

        subject = self._explained(prompt, answer_id, answer)
        *before, followed = subject.answer_up_to(answer, token)
        return lens(subject.context, before, followed, list(map(subject.context.token, paths)))

    @_on_the_model
    @checked
    def depth(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        token: TokenIndex = 0,
    ) -> Depth:
        """Gives each block's share of the residual's change, and the prediction if cut there."""
        from interp.lens import depth

        subject = self._explained(prompt, answer_id, answer)
        return depth(subject.context, subject.answer_up_to(answer, token)[:-1])

    @_on_the_model
    def model(self) -> Model:
        """Describes the model that is served, as read from it."""
        from memory_service.diagnostics.description import describe

        return describe(
            self.parts.engine, self.parts.settings.window_tokens, self.parts.signal_layer()
        )

    def _explained(self, prompt: str | None, answer_id: str | None, answer: str | None) -> Subject:
        from memory_service.diagnostics.subjects import open_explained

        return open_explained(self.parts, prompt, answer_id, answer)

    def _subject(
        self, prompt: str | None, answer_id: str | None, names: str = "prompt or answer_id"
    ) -> Subject:
        from memory_service.diagnostics.subjects import open_subject

        return open_subject(self.parts, prompt, answer_id, names)
