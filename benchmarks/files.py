"""Adds files with traits that break parsers, and checks their text and the answers from them."""

import json
import re
import tempfile
from pathlib import Path

from benchmarks.report import command_line, describe, header, row, share
from memory_service import Memory, MemoryServiceError


def outcome(memory: Memory, folder: Path, case: dict) -> tuple[bool, str]:
    ids = [memory.add(folder / name).id for name in case["files"]]
    if "text" in case:
        text = "\n".join(map(memory.text, ids))
        return all(re.search(each, text, re.IGNORECASE) for each in case["text"]), ""
    reply = memory.ask(case["question"], ids)
    answer = reply.answer or ""
    is_right = all(re.search(each, answer, re.IGNORECASE) for each in case["answers"])
    place = reply.citations[0].location if reply.citations else ""
    return is_right and len(answer.split()) <= case["most_words"], f"{reply.answer!r} {place}"


def main() -> None:
    arguments = command_line(__doc__).parse_args()
    folder, passed = arguments.data / "files", []
    with (
        tempfile.TemporaryDirectory() as store,
        Memory(store=store, model=arguments.model) as memory,
    ):
        print(describe(memory))
        header("Files", "Trait", "Passed", "Answer")
        for case in map(json.loads, (folder / "cases.jsonl").read_text("utf-8").splitlines()):
            try:
                is_right, answer = outcome(memory, folder, case)
            except MemoryServiceError as error:
                is_right, answer = False, str(error)
            passed.append(is_right)
            row(", ".join(case["files"]), case["trait"], "yes" if is_right else "no", answer)
    print(f"\nPassed: {share(passed)}")


if __name__ == "__main__":
    main()
