"""How often an audit finds the evidence and what it costs, beside ContextCite's method."""

import tempfile
import time
from statistics import median

import numpy as np
import torch
from sklearn.linear_model import Lasso

from benchmarks.report import PeakMemory, command_line, describe, header, row, share
from benchmarks.scoring import answerable
from indexer.text.windows import sentences
from memory_service import Memory
from memory_service.records import AnswerRecord

WINDOWS = 4
ABLATIONS = 64


def context_cite(memory: Memory, answer_id: str) -> tuple[int, int]:
    """Regresses the answer's log-odds on random halves of the sentences (Cohen-Wang et al., 2024).

    It runs on this project's engine and keeps the prefix cached, both of which speed it up.
    """
    engine = memory.runtime.engine
    record = AnswerRecord.model_validate_json(memory.own.catalog.answer(answer_id))
    answer = [t for t in record.answer_tokens if t not in engine.tokenizer.stop_tokens]
    sources = [(window, span) for window in record.windows for span in sentences(window.text)]
    masks = np.random.default_rng(0).random((ABLATIONS, len(sources))) < 0.5
    log_odds = []
    for mask in masks:
        kept = [source for source, keep in zip(sources, mask, strict=True) if keep]
        tokens = []
        for window in record.windows:
            if text := " ".join(w.text[start:end] for w, (start, end) in kept if w is window):
                tokens += engine.prompt.window(text)
        tokens += record.question_tokens + answer[:-1]
        cache = engine.resume(memory.own.states.prefix, [], len(tokens))
        logits = engine.model.logits(engine.model.forward(tokens, cache)[-len(answer) :])
        logprob = logits.double().log_softmax(-1)[range(len(answer)), answer].sum()
        log_odds.append(float(torch.logit(logprob.exp(), 1e-300)) / len(answer))
    window, (start, end) = sources[Lasso(alpha=0.01).fit(masks, log_odds).coef_.argmax()]
    return window.start + start, window.start + end


def timed(call, *arguments, **options):
    started = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - started


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--store", help="a store to reuse (default: a temporary folder)")
    parser.add_argument("--every", type=int, default=10, help="use every nth XQuAD question")
    parser.add_argument("--peers", type=int, default=12, help="answers to run ContextCite on")
    arguments = parser.parse_args()
    sets = answerable(arguments.data, arguments.every, first=3)
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store=arguments.store or folder, model=arguments.model) as memory,
    ):
        print(describe(memory))
        audited, remainders, drifts, from_document = [], [], [], []
        for name, questions in sets.items():
            scope = [memory.add(arguments.data / f"{name}.txt").id]
            for question in questions:
                answer, answering = timed(memory.ask, question.question, scope, windows=WINDOWS)
                if not question.is_answered_by(answer.answer):
                    continue
                if any(source.state == "computed" for source in answer.sources):
                    answer, answering = timed(memory.ask, question.question, scope, windows=WINDOWS)
                audit, auditing = timed(memory.audit, answer.id)
                audited.append((question, answer, audit.top, answering, auditing))
                drifts.append(audit.logprob_drift)
                from_document.append(audit.origin == "document")
                for token in audit.tokens:
                    total = sum(abs(part["logit"]) for part in token.parts)
                    remainders.append(abs(token.parts[-1]["logit"]) / total)

        header("Measure", "Value")
        agrees = [q.has_evidence_in(top.start, top.end) for q, _, top, *_ in audited]
        row("`top` overlaps the evidence, right answers", share(agrees))
        was_read = [
            any(q.has_evidence_in(s.start, s.end) for s in a.sources) for q, a, *_ in audited
        ]
        row(
            "The same, where a read window has evidence", share(np.array(agrees)[was_read].tolist())
        )
        holds = [q.is_held_by(top.text) for q, _, top, *_ in audited]
        row("`top` holds an accepted answer", share(holds))
        row("`origin` is `document`", share(from_document))
        row("Warm answer, median", f"{1000 * median(each[3] for each in audited):.0f} ms")
        row("Audit, median", f"{1000 * median(each[4] for each in audited):.0f} ms")
        ratios = [auditing / answering for *_, answering, auditing in audited]
        row("Audit / answer, median and largest", f"{median(ratios):.2f}, {max(ratios):.2f}")
        row("Remainder / summed absolute parts, largest", f"{max(remainders):.2%}")
        row("`logprob_drift`, median and largest", f"{median(drifts):.3f}, {max(drifts):.3f}")

        if arguments.peers:
            ours, theirs, speed_ups = [], [], []
            for index in np.linspace(0, len(audited) - 1, arguments.peers, dtype=int):
                question, answer, *_, auditing = audited[index]
                span, seconds = timed(
                    memory.runtime.scheduler.run, lambda a=answer: context_cite(memory, a.id)
                )
                ours.append(agrees[index])
                theirs.append(question.has_evidence_in(*span))
                speed_ups.append(seconds / auditing)
            row("ContextCite's time / the audit's, median", f"{median(speed_ups):.0f}×")
            row("On those: the audit, ContextCite", f"{share(ours)}, {share(theirs)}")

        long = memory.ask(question.question, scope, windows=32, min_confidence=0)
        tokens = sum(len(memory.runtime.engine.prompt.window(each.text)) for each in long.sources)
        with PeakMemory() as answering:
            memory.ask(question.question, scope, windows=32, min_confidence=0)
        with PeakMemory() as auditing:
            memory.audit(long.id)
        row(
            f"Memory added over {tokens:,} loaded tokens: the answer, its audit",
            f"{answering.added / 1e9:.2f} GB, {auditing.added / 1e9:.2f} GB",
        )


if __name__ == "__main__":
    main()
