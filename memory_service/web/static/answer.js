// A finished answer or refusal, with its evidence, its timings and the way to its audit.

import { post } from "#api";
import { auditView, strongestHeads } from "#audit";
import { nameOf } from "#documents";
import { button, el } from "#dom";
import { citationView, sourceView } from "#evidence";
import { count, duration, percent } from "#format";
import { clear, load } from "#loading";

const STAGES = ["route", "load", "read", "answer"];
const [AROUND_ONE_CITATION, AROUND_EACH_OF_SEVERAL] = [240, 80];

export function answerView(answer) {
  const { found, citations, sources } = answer;
  const hasItems = new Set(citations.map((each) => each.answer_id)).size > 1;
  const around = citations.length > 1 ? AROUND_EACH_OF_SEVERAL : AROUND_ONE_CITATION;
  const whole = hasItems ? {} : auditor(answer.id, "button.primary");
  return [
    found ? wording(answer) : refusal(answer),
    notes(answer).map((note) => el("p.notice", note)),
    citations.map((citation) => {
      const own = hasItems ? auditor(citation.answer_id, "button.link") : {};
      return [citationView(citation, sources, around, own.toggle), own.slot];
    }),
    el("div.facts", measures(answer), timings(answer.timings_ms), whole.toggle),
    sources.length > 0 &&
      el(
        "details.sources",
        { open: !found },
        el("summary", found ? `${count(sources.length, "window")} read` : "Nearest passages"),
        sources.map(sourceView),
      ),
    whole.slot,
  ];
}

function wording({ answer, kind, steered }) {
  if (steered) return el("p.answer", el("bdi", answer), " ", el("span.badge", "Steered"));
  if (kind === "fact" || kind === "calculation") return el("p.answer", { dir: "auto" }, answer);
  const lines = answer.split("\n");
  if (!lines.every((line) => line.startsWith("- ")))
    return el("p.answer.prose", { dir: "auto" }, answer);
  return el(
    "ul.answer",
    lines.map((line) => el("li", { dir: "auto" }, line.slice(2))),
  );
}

const refusal = ({ reason }) =>
  el("div.refusal", el("p.answer", "No answer found"), el("p", reason));

const notes = ({ steered, signals_held: held, finish_reason: finish, skipped, look_up: query }) =>
  [
    steered && "Signals forced this answer, so the documents may not bear it out.",
    held === false && "Some signals were too weak to give their tokens.",
    query && `The model also looked up: ${query}`,
    finish === "length" && "The answer was cut short at the token limit.",
    skipped.length && `Not ready, and left out: ${skipped.map(nameOf).join(", ")}.`,
  ].filter(Boolean);

const measure = (name, value, title) => el("div", { title }, el("dt", name), el("dd", value));

const measures = ({ confidence, coverage, found }) =>
  el(
    "dl",
    found && measure("confidence", percent(confidence), "How likely the answer is to be right"),
    coverage && measure("examined", percent(coverage.share), "The share of the windows"),
  );

const timings = (ms) =>
  el(
    "div.timings",
    el(
      "dl",
      STAGES.map((stage) => measure(stage, duration(ms[stage]))),
    ),
    el(
      "div.stages",
      STAGES.map((stage) => el("i", { "--ms": ms[stage] })),
    ),
  );

/** A button, and the slot in which it opens the audit of one reading. */
function auditor(answerId, selector) {
  const slot = el("div.outcome", { "aria-live": "off" });
  const audit = (more, signal) =>
    post("audit", { answer_id: answerId, max_parts: 0, ...more }, signal);

  async function open(signal) {
    const reply = await audit({}, signal);
    return auditView(reply, {
      nameOf,
      heads: strongestHeads(reply),
      auditHead: (head, signal) => audit({ head }, signal),
      ablate: (head, signal) => post("ablate", { answer_id: answerId, heads: [head] }, signal),
    });
  }

  async function onclick() {
    const isOpening = toggle.ariaExpanded !== "true";
    toggle.ariaExpanded = isOpening;
    toggle.textContent = isOpening ? "Close audit" : "Audit";
    if (!isOpening) return clear(slot);
    await load(slot, "Tracing the answer through every head…", open);
    if (document.activeElement === toggle) slot.querySelector("[role=grid]")?.focus();
  }

  const toggle = button(selector, "Audit", onclick, { "aria-expanded": "false" });
  return { toggle, slot };
}
