// Holds the tools, and what they run on.

import { answers } from "#conversation";
import { depth } from "#depth";
import { button, byId, el, fill } from "#dom";
import { injection } from "#injection";
import { lens } from "#lens";
import { transplant } from "#transplant";

const TOOLS = { Injection: injection, Transplant: transplant, Lens: lens, Depth: depth };

let last;

const bench = {
  subject: () =>
    byId("on-answer").checked ? { answer_id: last.answer.id } : { prompt: byId("prompt").value },
  lastAnswer: () => last?.answer.id,
  lastRequest: () => last?.request,
};

export function buildWorkbench() {
  answers.addEventListener("answered", ({ detail }) => {
    if (!detail.answer.found) return;
    last = detail;
    const { answer, citations, kind } = last.answer;
    // The id of a list or a summary names the reading of its first item.
    const shown =
      citations.length > 1 && ["list", "summary"].includes(kind) ? answer.split("\n")[0] : answer;
    byId("on-answer").disabled = false;
    fill(byId("last-answer"), last.request.question, " ", el("b", shown));
  });

  const names = Object.keys(TOOLS);
  const panels = names.map((name) =>
    el("div", { role: "tabpanel", "aria-label": name }, TOOLS[name](bench)),
  );
  const tabs = names.map((name, index) =>
    button("button", name, () => open(index), { role: "tab" }),
  );

  function open(chosen) {
    tabs.forEach((tab, index) => {
      tab.ariaSelected = index === chosen;
      tab.tabIndex = index === chosen ? 0 : -1;
      panels[index].hidden = index !== chosen;
    });
  }

  function onkeydown({ key, target }) {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = (tabs.indexOf(target) + step) % tabs.length;
    open(next);
    tabs[next].focus();
  }

  open(0);
  fill(
    byId("tools"),
    el("div.tabs", { role: "tablist", "aria-label": "Tools", onkeydown }, tabs),
    panels,
  );
}
