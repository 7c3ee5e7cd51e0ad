// Asks questions, and keeps the turns that later ones can refer to.

import { answerView } from "#answer";
import { query } from "#api";
import { refresh, showRouted, ticked } from "#documents";
import { byId, el, fill } from "#dom";
import { windowName } from "#evidence";
import { clear, load } from "#loading";

const TURNS_SENT = 20;

let history = [];

/** Announces `answered`, with the request and its answer. */
export const answers = new EventTarget();

export function ask(request) {
  const [streamed, slot] = [el("div"), el("div.outcome", { "aria-live": "polite" })];
  byId("turns").prepend(
    el("article.turn", el("h2", { dir: "auto" }, request.question), streamed, slot),
  );
  byId("thread").hidden = false;

  load(slot, "Answering…", async (signal) => {
    const [text, reading] = [el("p.answer.prose", { dir: "auto" }), el("p.quiet")];
    fill(streamed, text, reading);
    showRouted([]);
    const handlers = {
      delta: (delta) => text.append(delta.text),
      sources({ sources }) {
        showRouted(sources);
        fill(reading, sources.length > 0 && ["Routed to ", windowName(sources[0])]);
      },
    };
    try {
      const answer = await query(request, handlers, signal);
      fill(streamed);
      // A forced answer would mislead the questions that follow.
      if (!answer.steered) history.push({ question: request.question, answer: answer.answer });
      answers.dispatchEvent(new CustomEvent("answered", { detail: { request, answer } }));
      return answerView(answer);
    } finally {
      reading.remove();
      refresh();
    }
  });
}

export function acceptQuestions() {
  const input = byId("question");
  byId("ask-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const [question, documents] = [input.value.trim(), ticked()];
    if (documents?.length === 0) {
      input.setCustomValidity("Tick at least one document.");
      input.reportValidity();
    } else if (question) {
      ask({ question, documents, history: history.slice(-TURNS_SENT) });
      input.value = "";
    }
  });
  document.addEventListener("input", () => input.setCustomValidity(""));
  byId("afresh").addEventListener("click", () => {
    history = [];
    byId("turns").querySelectorAll(".outcome").forEach(clear);
    input.focus();
    fill(byId("turns"));
    byId("thread").hidden = true;
    showRouted([]);
  });
}
