"""What an answer leaves behind: enough to run it again exactly, whatever is evicted."""

from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from indexer.storage.catalog import UNSTORED
from indexer.text.outline import passage_of
from interp.signal import parse_signals
from memory_service.replies import ReadMode, Refusal, Window

if TYPE_CHECKING:
    from state_engine.tokenizer import TextTokenizer

RETENTION_DAYS = 7


class Steering(BaseModel):
    signals: str
    layer: int

    def held_in(self, answer: list[int]) -> bool:
        tokens = [signal.token for signal in parse_signals(self.signals)]
        return answer[: len(tokens)] == tokens


class AnswerRecord(BaseModel):
    id: str
    model: str
    fingerprint: str
    state_kind: str
    codec: str
    engine: str
    read_mode: ReadMode
    steering: Steering | None
    prefix_tokens: list[int] = []
    windows: list[Window]  # in the order they were laid out
    question: str
    note: str = ""  # before the question, on where the windows are from
    question_tokens: list[int]
    answer_tokens: list[int]  # with the stop token, if there was one
    logprobs: list[float]
    is_whole: bool = False  # though it has no stop token
    signs: dict[str, float] = {}  # what its confidence was computed from
    refusal: Refusal | None = None

    @property
    def passages(self) -> list[str]:
        return [passage_of(window.context, window.text) for window in self.windows]

    @property
    def stored_documents(self) -> set[str]:
        return {window.document for window in self.windows} - {UNSTORED}

    @property
    def sources(self) -> list[Window]:
        """As the reply lists them."""
        return sorted(self.windows, key=lambda window: window.score)[::-1]

    def item(self, tokens: range) -> Self:
        """As if the model had been asked to go on from the items before it."""
        before, own = slice(tokens.start), slice(tokens.start, tokens.stop)
        return self.model_copy(
            update={
                "question_tokens": self.question_tokens + self.answer_tokens[before],
                "answer_tokens": self.answer_tokens[own],
                "logprobs": self.logprobs[own],
            }
        )


def lines_of(answer: list[int], tokenizer: TextTokenizer) -> list[range]:
    """Which tokens make each line that says something. They are a list's items."""
    ends = [n + 1 for n, token in enumerate(answer) if "\n" in tokenizer.piece(token)]
    lines = starmap(range, pairwise([0, *ends, len(answer)]))
    return [n for n in lines if any(map(str.isalnum, tokenizer.decode(answer[n.start : n.stop])))]
