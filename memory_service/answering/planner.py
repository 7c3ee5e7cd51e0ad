"""Has the model decide about a question: its kind, its meaning, whether the text answers it."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

from indexer.retrieval.calibration import Decide
from indexer.text.windows import sentences
from memory_service.answering import prompts
from memory_service.answering.confidence import Scale
from memory_service.answering.prompts import CHECK, LOOK_UP, TASKS, Plan, Task
from memory_service.backends.local import Meanwhile, Reader, Reading
from memory_service.replies import ReadMode, Turn
from state_engine.engine import Engine

_RECALLED_TURNS = 3
_LINE_TOKENS = 48


class Asker:
    def __init__(self, engine: Engine, reader: Reader, decide: Decide) -> None:
        self.engine, self.reader, self._decide = engine, reader, decide
        self._encode = engine.tokenizer.encode
        self.not_stated = self._encode(prompts.NOT_STATED)[0]

    def prepare(self) -> None:
        """Does once what nearly every question needs."""
        for examples in (
            self._listing(prompts.KIND_EXAMPLES),
            *map(self.prefix, (CHECK, TASKS["fact"])),
        ):
            self.reader.read(examples, [], "state")
        self.scale  # noqa: B018

    def plan(self, question: str) -> Plan:
        kinds = list(prompts.LABELS)
        reading = self.reader.read(self._listing(prompts.KIND_EXAMPLES), [], "state")
        labels = [self._encode(f" {label}")[0] for label in prompts.LABELS.values()]
        logprobs = reading.weigh(self._encode(prompts.asking_kind(question)), labels)
        return kinds[logprobs.index(max(logprobs))]

    def restated(self, history: Sequence[Turn], question: str) -> str:
        """A follow-up, worded to stand alone."""
        reading = self.reader.read(self._listing(prompts.RESTATING_EXAMPLES), [], "state")
        asked = self._encode(prompts.asking_restated(history[-_RECALLED_TURNS:], question))
        return self._line(reading, asked, len(self._encode(question)) + _LINE_TOKENS) or question

    def look_up(self, question: str, passages: Sequence[str], mode: ReadMode) -> str:
        """What else to search for."""
        reading = self.reader.read(self.prefix(LOOK_UP), passages, mode)
        asked = self.prompt(LOOK_UP, question)
        known, _, query = self._line(reading, asked, _LINE_TOKENS).partition(prompts.SEARCH)
        if known and not query.strip():  # it often takes the first step for the whole answer
            start, end = sentences(known)[0]
            asked += self._encode(f"{known[start:end].strip()} {prompts.SEARCH}")
            query = self._line(reading, asked, _LINE_TOKENS)
        return query.strip()

    def prefix(self, task: Task) -> list[int]:
        return self.engine.prompt.prefix_with(task.chats)

    def prompt(self, task: Task, question: str, instructions: str | None = None) -> list[int]:
        asked = self.engine.prompt.question(task.asking(question, instructions))
        return asked + self._encode(task.lead)

    def check(self, reading: Reading, question: str, meanwhile: Meanwhile = tuple) -> float:
        """The log-probability of its refusing. The reading has the examples of `CHECK`."""
        return reading.weigh(self.prompt(CHECK, question), [self.not_stated], meanwhile)[0]

    @cached_property
    def scale(self) -> Scale:
        examples = self.prefix(CHECK)

        def check(text: str, questions: tuple[str, str]) -> list[float]:
            reading = self.reader.read(examples, [text], "prefill")
            return [self.check(reading, question) for question in questions]

        told = hashlib.sha256(repr(examples).encode()).hexdigest()
        name = f"scale of check {told[:16]} by {self.engine.checkpoint.fingerprint}"
        return Scale(*json.loads(self._decide(name, lambda: json.dumps(Scale.measure(check)))))

    def _listing(self, examples: str) -> list[int]:
        return self.engine.prompt.opening + self._encode(examples)

    def _line(self, reading: Reading, prompt: list[int], most: int) -> str:
        written: list[int] = []
        with closing(reading.run(prompt, most)) as tokens:
            for token in tokens:
                written.append(token.id)
                if "\n" in self.engine.tokenizer.decode(written).lstrip():
                    break
        return self.engine.tokenizer.decode(written).strip().partition("\n")[0]
