// Each block's share of the residual's change.

import { post } from "#api";
import { experiment, numberField } from "#controls";
import { el, table } from "#dom";
import { bar, largestOf, percent, tokenChip } from "#format";

export function depth({ subject }) {
  async function run(values, signal) {
    const { blocks } = await post("depth", { ...subject(), ...values }, signal);
    const largest = largestOf(blocks.flatMap((block) => [block.share, block.relative_share]));
    const rows = blocks.map((block) => [
      block.layer,
      ...[block.share, block.relative_share].map((share) => bar(share / largest, percent(share))),
      [tokenChip(block.prediction.text), ` ${percent(block.prediction.probability)}`],
      block.kl_to_full.toFixed(2),
    ]);
    const headings = ["Block", "Share", "Relative share", "Prediction if cut here", "KL to full"];
    return table("Depth profile", headings, rows);
  }

  return [
    el(
      "p.quiet",
      "How much each block changes the residual, raw and relative to the stream’s size.",
    ),
    experiment("Profile", numberField("Answer token", "token", "0"), run).element,
  ];
}
