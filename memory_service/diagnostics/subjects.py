"""Sets up what a diagnostic runs on: a bare prompt, or a past answer on its stored windows."""

from dataclasses import dataclass, replace

from torch import Tensor

from indexer.errors import NotFound
from indexer.storage.catalog import Catalog
from indexer.storage.cleanup import check_not_removed
from indexer.storage.state_cache import StateCache
from indexer.text.outline import passage_of
from interp.context import Context, check_range
from interp.injection import steering
from interp.signal import parse_signals
from memory_service.answering.prompts import CHECK, TASKS
from memory_service.answering.verifier import refusing_token
from memory_service.arguments import Target
from memory_service.errors import WrongModel
from memory_service.records import RETENTION_DAYS, AnswerRecord, lines_of
from memory_service.replies import Refusal
from state_engine.engine import Engine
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


class Subjects:
    def __init__(self, catalog: Catalog, engine: Engine, states: StateCache) -> None:
        self._catalog, self._engine, self._states = catalog, engine, states

    def open(self, target: Target, names: str = "prompt or answer_id") -> Subject:
        answer_id, prompt, _ = target
        if prompt is not None and answer_id is None:
            return Subject(Context.bare(self._engine, prompt), prompt)
        if prompt is not None or answer_id is None:
            raise InvalidInput(f"Give either {names}, exactly one.")
        return self._replayed(self._record(answer_id), is_an_item="." in answer_id)

    def refusal(self, target: Target) -> Refusal | None:
        if target.answer_id and target.prompt is None and target.answer is None:
            return self._record(target.answer_id).refusal
        return None

    def open_decisive(self, target: Target) -> Subject:
        """The run that decided the reply: the check where that refused, or else the answer's."""
        refusal = self.refusal(target)
        if not (target.answer_id and refusal) or refusal.cause == "unsure":
            return self.open(target)
        if refusal.cause == "too_long":
            raise InvalidInput(f"The model read nothing for that reply. {refusal.reason}")
        prompt, record = self._engine.prompt, self._record(target.answer_id)
        check = {
            "prefix_tokens": CHECK.prefix(prompt),
            "question_tokens": CHECK.suffix(prompt, record.question, note=record.note),
            "answer_tokens": [],
        }
        subject = self._replayed(record.model_copy(update=check))
        return replace(subject, refusing=refusing_token(self._engine))

    def over_text(self, text: str, question: str) -> Subject:
        """Reads a text as one window, whose state is not stored."""
        engine, prefix = self._engine, self._states.prefix
        state = engine.capture(prefix, engine.prompt.window(text))
        asked = TASKS["fact"].suffix(engine.prompt, question)
        return Subject(Context.stored(engine, prefix, [state], asked), question)

    def boundary_residual(self, subject: Subject) -> Tensor:
        """Of an answer's best window, or of a prompt that is read as a window."""
        text = subject.text
        if record := subject.record:
            text = passage_of(record.sources[0].context, record.sources[0].text)
            if record.read_mode == "state":
                return self._states.residual(text)
        window = self._engine.prompt.window(text)
        residual = self._engine.capture(self._states.prefix, window).residual
        assert residual is not None
        return residual

    def _replayed(self, record: AnswerRecord, *, is_an_item: bool = False) -> Subject:
        engine, texts = self._engine, record.passages
        asked = record.question_tokens
        read = list(map(self._catalog.record, record.stored_documents))
        prefix = self._states.prefix_of(record.prefix_tokens)
        if record.read_mode == "state":
            states = [self._states.get(text)[0] for text in texts]
            check_not_removed(self._catalog, self._states.store, read)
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

    def _record(self, answer_id: str) -> AnswerRecord:
        """An item of a list is named by the answer's id, a dot and its number."""
        whole, is_an_item, item = answer_id.partition(".")
        if (stored := self._catalog.answer(whole)) is None:
            raise NotFound(
                f"No answer has the id '{answer_id}'. Answers are kept for {RETENTION_DAYS} days, "
                "and go with their documents; one that had none is not kept. Ask again."
            )
        record = AnswerRecord.model_validate_json(stored)
        if record.state_kind != self._engine.state_kind:
            raise WrongModel(
                f"That answer was read by {record.model} ({record.fingerprint}, {record.engine}) "
                f"from {record.codec} state. Use the same --model, --codec, --precision and "
                "version of memory-service, or ask again."
            )
        if not is_an_item:
            return record
        lines = lines_of(record.answer_tokens, self._engine.tokenizer)
        items = {str(number): line for number, line in enumerate(lines)}
        if record.refusal or record.steering or item not in items:
            raise NotFound(
                f"The answer '{whole}' has no item '{item}'. Use a citation's answer_id."
            )
        return record.item(items[item])
