"""Turns users' text into tokens that can only ever be text."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers import AutoTokenizer, GenerationConfig

from state_engine.checkpoint import Checkpoint
from state_engine.errors import ModelError

_LONGEST_CLUSTER = 32  # characters: Unicode's stream-safe text has 30 marks on a letter at most
_GAP = "\0"  # stands for a turn's text in the chat template
# Hides transformers' function of that name: today's date would make all state stale overnight.
_NO_DATE = "{% macro strftime_now(format) %}unknown{% endmacro %}"


def keep_as_text(tokenizer: Tokenizer) -> None:
    """Makes it spell out markers such as "</think>" or "[SEP]", so that a text ends nothing."""
    markers = {
        token.content: id_
        for id_, token in tokenizer.get_added_tokens_decoder().items()
        if token.special or _is_a_marker(token.content)
    }
    tokenizer.add_special_tokens(list(markers))
    tokenizer.encode_special_tokens = True
    # A SentencePiece vocabulary also has them as words, so they must never reach it in one piece.
    model = tokenizer.model
    words = [text for text, id_ in markers.items() if [t.id for t in model.tokenize(text)] == [id_]]
    if openings := [f"{re.escape(word[0])}(?={re.escape(word[1:])})" for word in words if word[1:]]:
        split = pre_tokenizers.Split(Regex("|".join(openings)), "merged_with_previous")
        steps = [tokenizer.pre_tokenizer, split]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([s for s in steps if s is not None])


def _is_a_marker(token: str) -> bool:
    """Vocabularies also add words, single signs and runs of white space, which are text."""
    written = token.replace("▁", " ").strip()
    return len(written) > 1 and any(unicodedata.category(each)[0] in "PS" for each in written)


def _composed_lengths(text: str) -> list[int]:
    """For each prefix of the text, its length in NFC. A character joins only those just before."""
    lengths = [0]
    for end in range(len(text)):
        recent = text[max(0, end - _LONGEST_CLUSTER) : end + 1]
        with_it, without = (unicodedata.normalize("NFC", each) for each in (recent, recent[:-1]))
        lengths.append(lengths[-1] + len(with_it) - len(without))
    return lengths


class TextTokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._name = checkpoint.name
        try:
            self._template = AutoTokenizer.from_pretrained(
                checkpoint.folder, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read the tokenizer of '{self._name}': {error}") from error
        self._text = Tokenizer.from_str(self._template.backend_tokenizer.to_str())
        self._text.no_truncation()
        self._text.no_padding()
        keep_as_text(self._text)
        self.start_tokens: list[int] = self._text.encode("").ids
        self.stop_tokens = {self._template.eos_token_id}
        if (checkpoint.folder / "generation_config.json").exists():
            listed = GenerationConfig.from_pretrained(checkpoint.folder).eos_token_id
            self.stop_tokens.update(listed if isinstance(listed, list) else [listed])

    def encode(self, text: str) -> list[int]:
        return self._text.encode(unicodedata.normalize("NFC", text), add_special_tokens=False).ids

    def token_starts(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the character offset at which each of its tokens starts."""
        encodings = self._text.encode_batch(list(texts), add_special_tokens=False)
        return [[start for start, _ in encoding.offsets] for encoding in encodings]

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        """Where in the text each token of `encode(text)` lies."""
        composed = unicodedata.normalize("NFC", text)
        spans: list[tuple[int, int]] = self._text.encode(composed, add_special_tokens=False).offsets
        if composed == text:
            return spans
        lengths = _composed_lengths(text)
        return [(bisect(lengths, start) - 1, bisect(lengths, end) - 1) for start, end in spans]

    def piece(self, token: int) -> str:
        """One token's text, even if it is a special one."""
        return self._text.decode([token], skip_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._template.backend_tokenizer.decode(list(tokens)))

    def chat_frames(self, system: str, opening: str) -> tuple[list[int], list[int], list[int]]:
        """The template's tokens before a first question, before a reply, and after one."""
        if not self._template.chat_template:
            raise ModelError(
                f"'{self._name}' has no chat template. Use its instruction-tuned version."
            )
        turns = [("system", system), ("user", opening + _GAP), ("assistant", _GAP), ("user", _GAP)]
        chat = self._template.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=_NO_DATE + self._template.get_chat_template(),
        )
        frames = self._template(str(chat).split(_GAP), add_special_tokens=False).input_ids
        first, _, after_reply, before_reply = frames
        return first, before_reply, after_reply
