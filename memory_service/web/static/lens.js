// The top tokens at every layer, and the residual's path along chosen tokens' directions.

import { post } from "#api";
import { experiment, field, numberField } from "#controls";
import { el, table } from "#dom";
import { bar, signed, tokenChip } from "#format";

export function lens({ subject }) {
  const fields = [
    field("Words to follow", "paths", { placeholder: "the likeliest; or list some, with commas" }),
    numberField("Answer token", "token", "0"),
  ];

  async function run({ paths = "", token }, signal) {
    const on = subject();
    // A word is another token after a space, and has none only where it starts an answer.
    const space = on.answer_id && !token ? "" : " ";
    const words = paths
      .split(",")
      .map((word) => word.trim())
      .filter(Boolean);
    const reply = await post("lens", { ...on, token, paths: words.map((w) => space + w) }, signal);
    const rows = reply.layers.map(({ layer, rank, probability, top_tokens: candidates }) => [
      layer,
      candidates.slice(0, 4).map(({ text }) => [tokenChip(text), " "]),
      rank.toLocaleString("en"),
      bar(probability),
    ]);
    const fate =
      reply.emerges_at === null
        ? "is not on top at the end"
        : `stays on top from layer ${reply.emerges_at}`;
    return [
      el("h3", tokenChip(reply.token.text), ` ${fate}`),
      pathChart(reply.paths),
      table("Lens", ["Layer", "Top tokens", "Its rank", "Its probability"], rows),
    ];
  }

  return [
    el("p.quiet", "Reads the residual entering each layer as if it were the last."),
    experiment("Look", fields, run).element,
  ];
}

function pathChart(paths) {
  const values = paths.flatMap((path) => path.projections);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const last = paths[0].projections.length - 1;
  const height = (value) => (high - value) / (high - low || 1);
  const series = (index) => `series-${index % 4}`;
  const line = (selector, projections) =>
    el(selector, {
      points: projections.map((value, layer) => `${layer},${height(value)}`).join(" "),
    });
  const layers = [0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * last) / 4));
  return el(
    "figure.chart",
    el("div.values", el("span", signed(high)), el("span", signed(low))),
    el(
      "svg:svg",
      {
        viewBox: `0 0 ${last} 1`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": "Projected path",
      },
      line("svg:polyline.zero", Array(last + 1).fill(0)),
      paths.map((path, index) => line(`svg:polyline.${series(index)}`, path.projections)).reverse(),
    ),
    el(
      "div.ticks",
      layers.map((layer) => el("span", { "--at": layer / last }, layer)),
    ),
    el(
      "figcaption.key",
      "Projection on each token’s direction, by layer",
      paths.map((path, index) => el(`span.${series(index)}`, tokenChip(path.text))),
    ),
  );
}
