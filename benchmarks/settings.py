"""Accuracy, recall and warm speed for each window size and state codec."""

import tempfile
from statistics import mean, median

from benchmarks.report import command_line, header, row, share
from benchmarks.scoring import answerable
from memory_service import Memory, Settings


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--window-tokens", type=int, nargs="+", default=[Settings.window_tokens])
    parser.add_argument("--codecs", nargs="+", default=[Settings.codec])
    parser.add_argument("--every", type=int, default=6, help="use every nth XQuAD question")
    arguments = parser.parse_args()
    sets = answerable(arguments.data, arguments.every, first=1)
    header(
        "Window (mean tokens)", "Codec", "Apollo 11 right", "XQuAD right", "Recall@4", "Warm, ms"
    )
    for size in arguments.window_tokens:
        with tempfile.TemporaryDirectory() as store:
            for codec in arguments.codecs:
                settings = {"model": arguments.model, "window_tokens": size, "codec": codec}
                with Memory(store=store, **settings) as memory:
                    right, recalled, lengths, times = {name: [] for name in sets}, [], [], []
                    for name, questions in sets.items():
                        scope = [memory.add(arguments.data / f"{name}.txt").id]
                        for number, question in enumerate(questions):
                            answer = memory.ask(question.question, scope)
                            right[name].append(question.is_answered_by(answer.answer))
                            found = memory.search(question.question, scope, k=4).windows
                            recalled.append(
                                any(question.has_evidence_in(w.start, w.end) for w in found)
                            )
                            encode = memory.runtime.engine.tokenizer.encode
                            lengths += [len(encode(window.text)) for window in found]
                            if number % 4 == 0:
                                timings = memory.ask(question.question, scope).timings_ms
                                times.append(sum(dict(timings).values()))
                row(
                    f"{size} ({mean(lengths):.0f})",
                    codec,
                    *map(share, right.values()),
                    share(recalled),
                    f"{median(times):.0f}",
                )


if __name__ == "__main__":
    main()
