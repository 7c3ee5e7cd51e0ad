"""Chooses the run that signals are made for and the run that they are taken from."""

from contextlib import nullcontext

from interp.context import Context
from interp.injection import derive, residuals_entering
from interp.signal import Signal, pack_signals
from memory_service.diagnostics.replies import Signals
from memory_service.diagnostics.subjects import Subject, Subjects
from state_engine.errors import InvalidInput

MOST_SIGNALS = 128


def derive_signals(
    subjects: Subjects,
    subject: Subject,
    answer: str | None,
    source: Subject | str | None,  # what has the document: a past answer, or a text
    layer: int,
    probability: float,
) -> Signals:
    context = subject.context
    context.drop_steering()  # new signals replace those of a steered answer
    if answer is None and source is not None:
        over_source = (
            subjects.over_text(source, subject.text) if isinstance(source, str) else source
        )
        read = context.tokenizer.decode(over_source.answer_tokens(None, 32)).strip()
        # The model may complete the prompt by saying it again.
        answer = read.removeprefix(subject.text.strip()).strip() or read
        if not answer:
            raise InvalidInput("No answer could be read from the document. Give one as 'answer'.")
    tokens = subject.answer_tokens(answer, MOST_SIGNALS)
    if len(tokens) > MOST_SIGNALS:
        raise InvalidInput(f"The answer has {len(tokens)} tokens; signals cover {MOST_SIGNALS}.")

    if isinstance(source, str):
        donor = Context.bare(context.engine, f"{source}\n{subject.text}")
    else:
        donor = (source or subject).context
    natural = residuals_entering(donor, tokens, layer)
    # A past answer's own tokens need signals only once its windows are gone.
    with context.without(range(len(context.windows))) if answer is None else nullcontext():
        reports = derive(context, natural, tokens, layer, probability)
    return Signals(
        model=context.engine.checkpoint.fingerprint,
        layer=layer,
        signals=pack_signals([Signal(each.token, each.coefficient) for each in reports]),
        answer=context.tokenizer.decode(tokens).strip(),
        reached=all(each.reached for each in reports),
        tokens=reports,
    )
