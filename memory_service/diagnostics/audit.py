"""Turns an attribution into findings: which window, sentence and head, and how sure."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from indexer.text.outline import passage_of
from indexer.text.windows import sentences
from interp.ablation import ablate
from interp.attribution import Attribution, attribute, source_ranges
from interp.context import Context, check_range
from interp.results import Removal
from memory_service.diagnostics.replies import (
    Audit,
    AuditedToken,
    Checks,
    Part,
    Promoted,
    SourceToken,
    Top,
)
from memory_service.diagnostics.subjects import Subject
from memory_service.replies import Refusal

_LEAST_DOCUMENT_GAIN = math.log(4)  # windows that add less than this did not supply the answer
_CHECKED_HEADS = 3
_PROMOTED_TOKENS = 8


class _Sentence(NamedTuple):
    logit: float
    source: int
    positions: list[int]
    start: int
    text: str


def audit(
    subject: Subject,
    answer: list[int],
    rival: int | None,
    head: tuple[int, int] | None,
    token: int | None,
    check: bool,
    max_parts: int,
    refusal: Refusal | None,
) -> Audit:
    context, record = subject.context, subject.record
    if head:
        check_range("layer", head[0], context.model.layers)
        check_range("head", head[1], context.model.config.num_attention_heads)
    if token is not None:
        check_range("answer token", token, len(answer))
    without = None
    if context.windows:
        with context.without(range(len(context.windows))):
            without = context.logprobs(answer)

    def weigh(rows: slice, logprobs: Tensor) -> Tensor:
        if token is not None:
            return (torch.arange(len(answer))[rows] == token).float()
        if without is None:
            return torch.ones_like(logprobs)
        return (logprobs.exp() - without[rows].exp()).clamp_min(1e-4)

    found = attribute(context, answer, weigh, rival, head)
    top, top_windows = _top(subject, found.by_position)
    text_sources = slice(1, -2) if context.windows else slice(-2, -1)
    heads = torch.einsum("a,alhs->lh", found.weights, found.heads[..., text_sources])
    is_recorded = context.shown[: len(answer)] == answer
    drift = None
    if record and is_recorded:
        drift = float((found.logprobs - torch.tensor(record.logprobs[: len(answer)])).abs().max())
    by_position = found.by_position[head] if head else found.by_position.sum((0, 1))
    return Audit(
        found=refusal is None,
        refusal=refusal,
        answer=None if refusal else context.tokenizer.decode(answer),
        cut=is_recorded and not refusal and not context.has_ended(context.shown),
        steered=bool(context.steering),
        origin=_origin(context, found.logprobs, without),
        probability=float(found.logprobs.sum().exp()),
        probability_without_windows=None if without is None else float(without.sum().exp()),
        logprob_drift=drift,
        top=top,
        heads=heads.tolist(),
        source_tokens=list(_source_tokens(subject, answer, by_position.tolist())),
        tokens=list(_tokens(subject, answer, found, head is not None, max_parts)),
        checks=_checks(context, answer, top, top_windows, heads) if check else None,
    )


def _origin(
    context: Context, logprobs: Tensor, without: Tensor | None
) -> Literal["document", "weights", "signals"] | None:
    if context.steering:
        return "signals"
    if without is None:
        return None
    return "document" if (logprobs - without).sum() >= _LEAST_DOCUMENT_GAIN else "weights"


def _labels(subject: Subject) -> list[dict[str, Any]]:
    """Names each source, in the attribution's order."""
    windows = subject.record.sources if subject.record else []
    return [
        {"source": "prefix"},
        *({"source": "window", "document": w.document, "window": w.window} for w in windows),
        {"source": "question" if windows else "prompt"},
        {"source": "answer"},
    ]


def _texts(subject: Subject) -> dict[int, tuple[str, int, list[tuple[int, int]]]]:
    """For each source that offsets refer to: its text, where that starts, and its tokens' spans."""
    engine = subject.context.engine
    if subject.record is None:
        opening = [(0, 0)] * len(engine.tokenizer.start_tokens)
        return {1: (subject.text, 0, opening + engine.tokenizer.token_spans(subject.text))}
    texts = {}
    for source, window in enumerate(subject.record.sources, 1):
        passage = passage_of(window.context, window.text)
        # The context's tokens come from elsewhere, so their offsets here are negative.
        spans, lead = engine.prompt.window_spans(passage), len(window.context)
        texts[source] = window.text, window.start, [(a - lead, b - lead) for a, b in spans]
    return texts


def _top(subject: Subject, by_position: Tensor) -> tuple[Top, list[int]]:
    """The sentence that all heads drew most from, and the head that drew most from it.

    Neighbouring windows overlap, so it also gives every window that holds the sentence.
    """
    ranges, labels = source_ranges(subject.context, 1), _labels(subject)
    totals = by_position.sum((0, 1))
    copies: dict[object, list[_Sentence]] = defaultdict(list)
    for source, (text, offset, spans) in _texts(subject).items():
        ends = list(zip(ranges[source], (end for _, end in spans), strict=True))
        for start, end in sentences(text):
            inside = [position for position, token_end in ends if start < token_end <= end]
            copies[labels[source].get("document"), offset + end].append(
                _Sentence(
                    float(totals[inside].sum()), source, inside, offset + start, text[start:end]
                )
            )
    found = max(copies.values(), key=lambda group: sum(each.logit for each in group))
    best, positions = max(found), [position for each in found for position in each.positions]
    layer, head = divmod(int(by_position[..., positions].sum(-1).argmax()), by_position.shape[1])
    top = Top(
        document=labels[best.source].get("document"),
        window=labels[best.source].get("window"),
        start=best.start,
        end=best.start + len(best.text),
        text=best.text,
        layer=layer,
        head=head,
        logit=sum(each.logit for each in found),
    )
    return top, [each.source - 1 for each in found]


def _source_tokens(
    subject: Subject, answer: list[int], logits: list[float]
) -> Iterator[SourceToken]:
    context, texts = subject.context, _texts(subject)
    prefix = subject.record.prefix_tokens if subject.record else []
    tokens = {"prefix": prefix, "question": context.prompt, "answer": answer}
    ranges = source_ranges(context, len(answer))
    for source, (label, positions) in enumerate(zip(_labels(subject), ranges, strict=True)):
        for index, position in enumerate(positions):
            place: dict[str, Any]
            if source in texts:
                text, offset, spans = texts[source]
                start, end = max(0, spans[index][0]), spans[index][1]
                place = {"start": offset + start, "end": offset + end, "text": text[start:end]}
                if spans[index][0] < 0 >= end and subject.record:
                    above = subject.record.sources[source - 1].context
                    place = {"text": above[spans[index][0] : end or None]}
            else:
                place = {"text": context.tokenizer.piece(tokens[label["source"]][index])}
            yield SourceToken(**label, **place, logit=logits[position])


def _tokens(
    subject: Subject, answer: list[int], found: Attribution, promotes: bool, max_parts: int
) -> Iterator[AuditedToken]:
    context, (_, layers, heads, _) = subject.context, found.heads.shape
    names = list(product(range(layers), range(heads), _labels(subject)))
    remainders = found.remainder.tolist()
    for index, token in enumerate(answer):
        logits = found.heads[index].flatten()
        kept = logits.nonzero()[:, 0]  # a source that a token cannot see gives exactly zero
        parts: list[Any] = [Part(kind="embedding", logit=float(found.embedding[index]))]
        if len(kept) > (most := max_parts // len(answer)):
            kept = logits.abs().topk(most).indices.sort().values
            parts.append(Part(kind="other_heads", logit=float(logits.index_fill(0, kept, 0).sum())))
        for number, logit in zip(kept.tolist(), logits[kept].tolist(), strict=True):
            layer, head, label = names[number]
            parts.append({"kind": "head", "logit": logit, "layer": layer, "head": head, **label})
        for layer, (mlp, bias) in enumerate(
            zip(found.mlps[index].tolist(), found.biases[index].tolist(), strict=True)
        ):
            parts.append(Part(kind="mlp", logit=mlp, layer=layer))
            if bias:
                parts.append(Part(kind="bias", logit=bias, layer=layer))
        if signal := float(found.signals[index]):
            parts.append(Part(kind="signal", logit=signal))
        parts.append(Part(kind="remainder", logit=remainders[index]))
        yield AuditedToken(
            id=token,
            text=context.tokenizer.piece(token),
            logit=float(found.logits[index]),
            logprob=float(found.logprobs[index]),
            weight=float(found.weights[index]),
            parts=parts,
            promotes=_promoted(context, found.chosen_head[index]) if promotes else [],
        )


def _promoted(context: Context, output: Tensor) -> list[Promoted]:
    hardware = context.model.hardware
    promoted = context.model.unembed(output.to(hardware.device, hardware.dtype)[None])[0]
    logits, tokens = promoted.topk(_PROMOTED_TOKENS)
    pairs = zip(tokens.tolist(), logits.tolist(), strict=True)
    return [Promoted(id=t, text=context.tokenizer.piece(t), logit=logit) for t, logit in pairs]


def _checks(
    context: Context, answer: list[int], top: Top, windows: list[int], heads: Tensor
) -> Checks:
    strongest = [
        divmod(n, heads.shape[1]) for n in heads.flatten().topk(_CHECKED_HEADS).indices.tolist()
    ]
    chosen = list(dict.fromkeys([(top.layer, top.head), *strongest]))[:_CHECKED_HEADS]
    return Checks(
        window=ablate(context, answer, Removal(windows=windows)) if context.windows else None,
        heads=ablate(context, answer, Removal(heads=chosen)),
    )
