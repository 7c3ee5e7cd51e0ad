"""What an answer leaves behind: enough to run it again exactly, whatever is evicted."""

from pydantic import BaseModel

from interp.signal import parse_signals
from memory_service.replies import Window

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
    read_mode: str
    steering: Steering | None
    windows: list[Window]  # in the order they were laid out
    question: str
    question_tokens: list[int]
    answer_tokens: list[int]  # with the stop token, if there was one
    logprobs: list[float]
