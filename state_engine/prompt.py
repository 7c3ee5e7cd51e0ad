"""A chat as tokens: a prefix of worked examples, windows, then the turns about them."""

from collections.abc import Sequence
from typing import NamedTuple

from state_engine.tokenizer import TextTokenizer

type Example = tuple[str, str, str]  # a text, a question and a reply


class Wording(NamedTuple):
    """What every window's state is computed behind, so a change to it makes all state anew."""

    system: str = ""
    opening: str = ""  # of each turn that holds windows
    # Some are needed: a window that has seen no turn is taken for the first of a prefix's examples.
    examples: Sequence[Example] = ()


def _window(text: str) -> str:
    return f"{text}\n\n"


class Prompt:
    """Each piece is tokenised alone, so a window has the same tokens wherever it stands."""

    def __init__(self, tokenizer: TextTokenizer, wording: Wording) -> None:
        self.tokenizer, self._wording = tokenizer, wording
        frames = tokenizer.chat_frames(wording.system, wording.opening)
        self.opening, self._to_assistant, self._to_user = frames
        # Windows' state is computed behind this, and can then follow any prefix.
        self.prefix = self.prefix_with(wording.examples)

    def window(self, text: str) -> list[int]:
        return self.tokenizer.encode(_window(text))

    def window_spans(self, text: str) -> list[tuple[int, int]]:
        """Where in the text each token of the window lies. The closing ones are empty."""
        spans = self.tokenizer.token_spans(_window(text))
        return [(min(start, len(text)), min(end, len(text))) for start, end in spans]

    def question(self, text: str) -> list[int]:
        """Ends the user's turn with the text, and opens the model's."""
        return self.tokenizer.encode(text) + self._to_assistant

    def prefix_with(self, examples: Sequence[Example]) -> list[int]:
        """Ends by opening the turn that holds the windows."""
        encode, tokens = self.tokenizer.encode, list(self.opening)
        for text, question, reply in examples:
            tokens += self.window(text) + self.question(question) + encode(reply)
            tokens += self._to_user + encode(self._wording.opening)
        return tokens
