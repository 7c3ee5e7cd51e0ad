"""Sets up what a diagnostic runs on: a bare prompt, or a past answer on its stored windows."""

from dataclasses import dataclass, replace

from torch import Tensor

from indexer.errors import NotFound
from indexer.storage.cleanup import check_not_removed
from indexer.text.outline import passage_of
from interp.context import Context, check_range
from interp.injection import steering
from interp.signal import parse_signals
from memory_service.answering.prompts import CHECK, TASKS
from memory_service.errors import WrongModel
from memory_service.records import RETENTION_DAYS, AnswerRecord, lines_of
from memory_service.replies import Refusal
from memory_service.runtime import Parts
from state_engine.errors import InvalidInput


@dataclass(frozen=True)
class Subject:
    context: Context
    text: str  # the prompt, or the question
    record: AnswerRecord | None = None
    refusing: int | None = None  # where this is a refusal's check: the token that refuses

    def answer_tokens(self, answer: str | None, max_tokens: int) -> list[int]:
        """The given answer, or else the recorded one, or else what the model goes on with."""
        if answer is not None:
            return self.context.tokens_after(answer)
        if self.refusing is not None:
            return [self.refusing]
        recorded = self.record.answer_tokens if self.record else []
        tokens = recorded or self.context.decode(max_tokens)[0]
        stop = self.context.tokenizer.stop_tokens
        return [token for token in tokens if token not in stop] or tokens

    def answer_up_to(self, answer: str | None, token: int) -> list[int]:
        tokens = self.answer_tokens(answer, token + 1)
        check_range("answer token", token, len(tokens))
        return tokens[: token + 1]


def open_subject(
    parts: Parts, prompt: str | None, answer_id: str | None, names: str = "prompt or answer_id"
) -> Subject:
    if prompt is not None and answer_id is None:
        return Subject(Context.bare(parts.engine, prompt), prompt)
    if prompt is not None or answer_id is None:
        raise InvalidInput(f"Give either {names}, exactly one.")
    return _replayed(parts, _record(parts, answer_id), is_an_item="." in answer_id)


def refusal_of(parts: Parts, prompt: str | None, answer_id: str | None) -> Refusal | None:
    return _record(parts, answer_id).refusal if answer_id and prompt is None else None


def open_explained(
    parts: Parts, prompt: str | None, answer_id: str | None, answer: str | None
) -> Subject:
    """The run that decided the reply: the check where that refused, and otherwise the answer's."""
    refusal = refusal_of(parts, prompt, answer_id) if answer is None else None
    if not (answer_id and refusal) or refusal.cause == "unsure":
        return open_subject(parts, prompt, answer_id)
    if refusal.cause == "too_long":
        raise InvalidInput(f"The model read nothing for that reply. {refusal.reason}")
    asker, record = parts.pipeline.asker, _record(parts, answer_id)
    check = {
        "prefix_tokens": asker.prefix(CHECK),
        "question_tokens": asker.prompt(CHECK, record.question),
        "answer_tokens": [],
    }
    return replace(_replayed(parts, record.model_copy(update=check)), refusing=asker.not_stated)


def _replayed(parts: Parts, record: AnswerRecord, *, is_an_item: bool = False) -> Subject:
    engine, texts = parts.engine, record.passages
    asked = record.question_tokens
    read = list(map(parts.catalog.record, {window.document for window in record.windows}))
    prefix = parts.states.prefix_of(record.prefix_tokens)
    if record.read_mode == "state":
        states = [parts.states.get(text)[0] for text in texts]
        check_not_removed(parts.catalog, parts.state_store, read)
        context = Context.stored(engine, prefix, states, asked)
    else:
        windows = list(map(engine.prompt.window, texts))
        context = Context.prefilled(engine, prefix, windows, asked)
    context.windows = [context.windows[record.windows[::-1].index(w)] for w in record.sources]
    context.shown, context.shown_is_whole = record.answer_tokens, record.is_whole
    if is_an_item:
        context.shown_is_whole = "\n" in engine.tokenizer.piece(context.shown[-1])
    if record.steering:
        signals, layer = parse_signals(record.steering.signals), record.steering.layer
        context.steering = steering(context.model, context.cache, context.last, signals, layer)
    return Subject(context, record.question, record)


def _record(parts: Parts, answer_id: str) -> AnswerRecord:
    """An item of a list is named by the answer's id, a dot and its number."""
    whole, is_an_item, item = answer_id.partition(".")
    if (stored := parts.catalog.answer(whole)) is None:
        raise NotFound(
            f"No answer has the id '{answer_id}'. Answers are kept for {RETENTION_DAYS} days, and "
            "go with their documents. Ask the question again."
        )
    record = AnswerRecord.model_validate_json(stored)
    if record.state_kind != parts.engine.state_kind:
        raise WrongModel(
            f"That answer was read by {record.model} ({record.fingerprint}, {record.engine}) from "
            f"{record.codec} state. Use the same --model, --codec, --precision and version of "
            "memory-service, or ask again."
        )
    if not is_an_item:
        return record
    lines = lines_of(record.answer_tokens, parts.engine.tokenizer)
    items = {str(number): line for number, line in enumerate(lines)}
    if record.refusal or record.steering or item not in items:
        raise NotFound(f"The answer '{whole}' has no item '{item}'. Use a citation's answer_id.")
    return record.item(items[item])


def over_text(parts: Parts, text: str, question: str) -> Subject:
    """Reads a text as one window, whose state is not stored."""
    engine, prefix = parts.engine, parts.states.prefix
    state = engine.capture(prefix, engine.prompt.window(text))
    asker, task = parts.pipeline.asker, TASKS["fact"]
    context = Context.stored(engine, prefix, [state], asker.prompt(task, question))
    return Subject(context, question)


def boundary_residual(parts: Parts, subject: Subject) -> Tensor:
    """Of an answer's best window, or of a prompt that is read as a window."""
    if subject.record:
        best = subject.record.sources[0]
        return parts.states.residual(passage_of(best.context, best.text))
    residual = parts.engine.capture(
        parts.states.prefix, parts.engine.prompt.window(subject.text)
    ).residual
    assert residual is not None
    return residual
