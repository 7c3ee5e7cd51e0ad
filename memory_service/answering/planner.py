"""Has the model decide about a question: what it means, its kind, and what else to search for."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.names import Mentions, mentions
from indexer.storage.catalog import UNSTORED
from indexer.text.windows import sentences
from memory_service.answering import prompts
from memory_service.answering.prompts import LOOK_UP, TASKS, Intent, Task
from memory_service.answering.recall import RECALL_EXAMPLES, RECALL_LABELS, RECALL_TASKS, Recall
from memory_service.arguments import AnswerRequest
from memory_service.backends.protocol import Backend, LoadedWindows
from memory_service.replies import ReadMode, Turn
from memory_service.settings import Kind
from state_engine.prompt import Prompt

_RECALLED_TURNS = 3
_LINE_TOKENS = 48


@dataclass(frozen=True)
class Plan:
    """How a request is to be answered."""

    request: AnswerRequest
    question: str  # worded to stand alone
    instructions: str
    mentions: Mentions
    kind: Kind
    is_chain: bool  # a fact about something that must be identified first
    windows: int  # the most to read
    mode: ReadMode
    task: Task
    recall: Recall | None = None  # where single messages are read


class Planner:
    def __init__(self, prompt: Prompt, backend: Backend) -> None:
        self._prompt, self._backend = prompt, backend
        self._encode, self._decode = prompt.tokenizer.encode, prompt.tokenizer.decode

    def prepare(self) -> None:
        """Does once what nearly every question needs."""
        self._load_examples(prompts.KIND_EXAMPLES)
        self._backend.load(self._prompt.prefix, [], "state")

    def plan(
        self, request: AnswerRequest, documents: Sequence[DocumentIndex], mode: ReadMode
    ) -> Plan:
        question = self._restated(request.history, request.question)
        intent = request.kind or self.classify(question)
        kind = "fact" if intent == "chain" else intent
        task, mentioned = TASKS[kind], mentions(question, documents)
        if kind == "summary":  # of the documents, and not of the chat about them
            stored = [each for each in documents if each.id != UNSTORED]
            mentioned = mentioned.alone() if mentioned.named else Mentions([], stored)
        return Plan(
            request=request,
            question=question,
            instructions=(request.instructions or "").strip(),
            mentions=mentioned,
            kind=kind,
            is_chain=intent == "chain",
            windows=request.windows or task.windows,
            # Of joined states, the model sums up only the last.
            mode="prefill" if kind == "summary" else mode,
            task=task,
        )

    def classify(self, question: str) -> Intent:
        return self._choice(prompts.KIND_EXAMPLES, prompts.LABELS, question)

    def for_a_conversation(self, plan: Plan) -> Plan:
        """Once routing has shown that a fact or a verdict is to come from one."""
        recall = self._choice(RECALL_EXAMPLES, RECALL_LABELS, plan.question)
        if recall == "event":
            return plan
        task = RECALL_TASKS[recall] if plan.kind == "fact" else plan.task
        return replace(plan, recall=recall, task=task, windows=plan.request.windows or task.windows)

    def next_search(self, plan: Plan, passages: Sequence[str], mode: ReadMode) -> str:
        """What else to search for, after these passages. It may be nothing."""
        # From joined states, the model mixes up which window names a chain's first step.
        mode = "prefill" if plan.is_chain else mode
        loaded = self._backend.load(LOOK_UP.prefix(self._prompt), passages, mode)
        asked = LOOK_UP.suffix(self._prompt, plan.question)
        known, _, search = self._line(loaded, asked, _LINE_TOKENS).partition(prompts.SEARCH)
        if known and not search.strip():  # it often takes the first step for the whole answer
            start, end = sentences(known)[0]
            asked += self._encode(f"{known[start:end].strip()} {prompts.SEARCH}")
            search = self._line(loaded, asked, _LINE_TOKENS)
        return search.strip()

    def _choice[T](self, examples: str, labels: Mapping[T, str], question: str) -> T:
        tokens = [self._encode(f" {label}")[0] for label in labels.values()]
        asked = self._encode(prompts.asking_kind(question))
        with self._load_examples(examples).scoring(asked, tokens) as result:
            logprobs = result()
        return list(labels)[logprobs.index(max(logprobs))]

    def _restated(self, history: Sequence[Turn], question: str) -> str:
        if not history:
            return question
        examples = self._load_examples(prompts.RESTATING_EXAMPLES)
        asked = self._encode(prompts.asking_restated(history[-_RECALLED_TURNS:], question))
        return self._line(examples, asked, len(self._encode(question)) + _LINE_TOKENS) or question

    def _load_examples(self, examples: str) -> LoadedWindows:
        return self._backend.load(self._prompt.opening + self._encode(examples), [], "state")

    def _line(self, loaded: LoadedWindows, prompt: list[int], most: int) -> str:
        written: list[int] = []
        with closing(loaded.generate(prompt, most)) as tokens:
            for token in tokens:
                written.append(token.id)
                if "\n" in self._decode(written).lstrip():
                    break
        return self._decode(written).strip().partition("\n")[0]
