"""Has the language model reply to a chat by itself: nothing is searched, checked or recorded."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cache
from itertools import groupby

from memory_service.backends.protocol import Backend
from memory_service.replies import ChatTurn, Delta, PlainReply, Usage
from state_engine.engine import Engine
from state_engine.errors import InvalidInput
from state_engine.model.geometry import check_fits
from state_engine.tokenizer import TextTokenizer

type PlainChat = Callable[[Sequence[ChatTurn], int], Generator[Delta | PlainReply]]

_SYSTEM = "You are a helpful assistant."
_MOST_TOKENS = 4096  # they are read in one pass, which every question waits for
_MOST_CHARACTERS = 16 * _MOST_TOKENS  # more are not worth tokenising


def reply_to(
    engine: Engine, backend: Backend, messages: Sequence[ChatTurn], max_tokens: int
) -> Generator[Delta | PlainReply]:
    """Yields a `Delta` for each piece of text, then the whole. The last message is the user's."""
    tokenizer = engine.tokenizer
    opening, prompt = _frames(tokenizer)[0], _prompt(tokenizer, messages)
    check_fits(engine.config, len(opening) + len(prompt) + max_tokens)
    backend.prepare()

    def events() -> Generator[Delta | PlainReply]:
        written, text, shown = list[int](), "", 0
        with closing(backend.load(opening, [], "state").generate(prompt, max_tokens)) as tokens:
            for token in tokens:
                written.append(token.id)
                text = tokenizer.decode(written).strip()
                if new := text.rstrip("\ufffd")[shown:]:  # a character can span tokens
                    yield Delta(text=new)
                    shown += len(new)
        if text[shown:]:
            yield Delta(text=text[shown:])
        yield PlainReply(
            text=text,
            finish_reason="stop" if written[-1] in tokenizer.stop_tokens else "length",
            usage=Usage(prompt_tokens=len(opening) + len(prompt), completion_tokens=len(written)),
        )

    return backend.run_answer(events())


@cache
def _frames(tokenizer: TextTokenizer) -> tuple[list[int], list[int], list[int]]:
    return tokenizer.chat_frames(_SYSTEM, "")


def _prompt(tokenizer: TextTokenizer, messages: Sequence[ChatTurn]) -> list[int]:
    """No caller's text passes through the chat template, where it could become special tokens."""
    _, to_assistant, to_user = _frames(tokenizer)
    if sum(len(each.text) for each in messages) <= _MOST_CHARACTERS:
        tokens = list(to_assistant) if messages[0].is_reply else []
        for is_reply, turn in groupby(messages, lambda each: each.is_reply):
            tokens += tokenizer.encode("\n\n".join(each.text for each in turn))
            tokens += to_user if is_reply else to_assistant
        if len(tokens) <= _MOST_TOKENS:
            return tokens
    raise InvalidInput(f"The messages are longer than {_MOST_TOKENS:,} tokens. Send less of them.")
