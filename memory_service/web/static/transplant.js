// Replaces the residual entering a layer with a donor's.

import { post } from "#api";
import { checkbox, experiment, field, numberField, runs } from "#controls";
import { el, table } from "#dom";
import { bar, largestOf, percent, tokenChip } from "#format";
import { heatmap } from "#heatmap";

const POSITIONS = { all: "All", last: "Last", boundary: "Boundary" };

export function transplant({ subject, lastAnswer }) {
  const options = Object.entries(POSITIONS).map(([value, name]) => el("option", { value }, name));
  const fields = [
    field("Donor", "donor", { value: "The capital of France is", placeholder: "the last answer" }),
    numberField("Layer", "layer", "auto"),
    el("label.field", "Positions", el("select", { name: "positions" }, options)),
    checkbox("Sweep (slow)", "sweep"),
  ];

  async function run(values, signal) {
    const donor = values.donor ? {} : { donor_answer_id: lastAnswer() };
    const reply = await post("transplant", { ...subject(), ...donor, ...values }, signal);
    const rows = reply.beside.map(({ positions, layer, top_tokens: [first], kl_to_donor: kl }) => [
      POSITIONS[positions],
      layer,
      tokenChip(first.text),
      bar(first.probability),
      kl.toFixed(3),
    ]);
    return [
      runs({
        Baseline: reply.baseline,
        Patched: reply.patched,
        Donor: reply.donor,
      }),
      table(
        "Each kind of patch",
        ["Positions", "Layer", "First token", "Probability", "KL to donor"],
        rows,
      ),
      reply.sweep && sweepView(reply.sweep),
    ];
  }

  return [
    el("p.quiet", "Replaces the residual entering a layer with the one from a donor’s run."),
    experiment("Transplant", fields, run).element,
  ];
}

const sweepView = ({ token, texts, positions, probabilities }) => [
  el("h3", "Probability of ", tokenChip(token.text), " with one position patched, by layer"),
  heatmap(probabilities, {
    label: "Sweep",
    rowLabels: texts.map(tokenChip),
    describe: (layer, row) =>
      `Layer ${layer}, position ${positions[row]}: ${percent(probabilities[layer][row])}`,
  }).element,
  el("p.quiet", `Full colour is ${percent(largestOf(probabilities.flat()))}.`),
];
