"""An assistant that remembers across restarts.

Run `python examples/assistant.py Ana`, tell it something, and end it with Ctrl-D. Then run it
again, and ask. A line that ends in "?" is a question, and any other line is remembered.
"""

import argparse
import sys

from memory_service import Memory, Message, Settings


def answer(memory: Memory, user: str, question: str) -> str:
    reply = memory.ask(question, where={"user": user})  # never from another user's memory
    if not reply.found:
        return "I don't know."
    cited = dict.fromkeys(f"  {citation.text}" for citation in reply.citations)
    return "\n".join([str(reply.answer), *cited])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("user")
    parser.add_argument("--store", default="assistant-memory", help="a folder or a Redis URL")
    parser.add_argument("--model", default=Settings.model)
    options = parser.parse_args()
    user = options.user

    with Memory(store=options.store, model=options.model) as memory:
        # The same origin gives the same conversation on every run.
        chat = memory.start_conversation(origin=f"assistant:{user}", metadata={"user": user})
        print(f"Hello, {user}. Messages that I remember: {chat.messages}.")
        for line in filter(None, map(str.strip, sys.stdin)):
            if line.endswith("?"):
                print(answer(memory, user, line))
            else:
                memory.append(chat.id, [Message(speaker=user, text=line)])
                print("Noted.")


if __name__ == "__main__":
    main()
