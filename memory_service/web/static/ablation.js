// An answer beside what the model says with some of its parts removed.

import { el } from "#dom";
import { bar, count, marked, percent } from "#format";

export const headName = ([layer, head]) => `${layer}.${head}`;

export function ablationView({ answer, probability, ablated, controls, ...reply }) {
  const changed = marked(reply.new_answer, reply.new_answer_cut);
  const { heads, windows } = ablated.removed;
  const removed = heads.length
    ? `head${heads.length > 1 ? "s" : ""} ${heads.map(headName).join(", ")}`
    : `the ${count(windows.length, "window")} with that sentence`;
  const side = (title, text, share) =>
    el(
      "div.run",
      el("h4.label", title),
      el("p.text", { dir: "auto" }, text.trim() || el("i.quiet", "nothing")),
      bar(share),
    );
  const byChance = controls.map((each) => percent(each.probability)).join(", ");
  return el(
    "div.ablation",
    el(
      "div.runs",
      side("As it was", answer, probability),
      side(`Without ${removed}`, changed, ablated.probability),
    ),
    el(
      "p.quiet",
      "The bars give the probability of the original answer.",
      byChance && ` Removing as much at random leaves it at ${byChance}.`,
    ),
  );
}
