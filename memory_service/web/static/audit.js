// An audit: which heads wrote the answer, what each drew on, and what happens without it.

import { ablationView, headName } from "#ablation";
import { button, el, fill, table } from "#dom";
import { largestOf, percent, signed, sumOf, tokenChip } from "#format";
import { heatmap } from "#heatmap";
import { clear, load } from "#loading";
import { sourceTokens } from "#source-tokens";

const OFFERED_HEADS = 5;
const KEY_REPEAT_MS = 150; // a head that an arrow key only passes over is not fetched
const ORIGINS = {
  document: "The words came from the document.",
  weights: "The words came from the model’s weights, and the document played little part.",
  signals: "The answer was steered by signals.",
};
const PARTS = { other_heads: "Heads", mlp: "MLPs", embedding: "Embedding", signal: "Signal" };

export function strongestHeads({ heads, top }) {
  if (!top) return [];
  const others = heads
    .flatMap((row, layer) => row.map((_, head) => [layer, head]))
    .filter(([layer, head]) => layer !== top.layer || head !== top.head)
    .sort(([a, b], [c, d]) => heads[c][d] - heads[a][b]);
  return [[top.layer, top.head], ...others].slice(0, OFFERED_HEADS);
}

/**
 * `auditHead` and `ablate` take a head and an abort signal, and give the API's reply, or nothing
 * where a saved file lacks it. `heads` get buttons of their own, and `chosen` is picked at first.
 */
export function auditView(audit, { nameOf, heads, chosen = null, auditHead, ablate }) {
  if (!audit.top) return el("p.notice", `${audit.refusal.reason} The model read nothing.`);
  const top = [audit.top.layer, audit.top.head];
  const replies = new Map();
  const sources = sourceTokens(audit, nameOf);
  const [title, detail, ablation] = [el("h4.label"), el("div.head-detail"), el("div")];
  const ablateButton = button("button", "", async () => {
    await load(ablation, "Running without it…", ablated);
    // On a narrow screen it lies below the source tokens.
    if (ablation.hasChildNodes()) ablation.scrollIntoView({ block: "nearest" });
  });
  const choices = [null, ...heads].map((head) =>
    button("button.choice", head ? headName(head) : "All", () => pick(head)),
  );
  const map = heatmap(audit.heads, {
    label: "Logit drawn from the text, by layer and head",
    rowLabels: audit.heads[0].map((_, head) => head),
    describe: (layer, head) => `Layer ${layer}, head ${head}: ${signed(audit.heads[layer][head])}`,
    start: top,
    onPick: pick,
  });
  let picked;

  function pick(head) {
    picked = head;
    map.select(head);
    const name = head ? headName(head) : "All";
    for (const choice of choices) choice.ariaPressed = choice.textContent === name;
    title.textContent = `What ${head ? `head ${name}` : "all heads"} drew on`;
    ablateButton.textContent = `Ablate head ${headName(head ?? top)}`;
    clear(ablation);
    sources.light(head ? undefined : logitsOf(audit));
    if (head) return load(detail, "Tracing this head…", (signal) => trace(head, signal));
    clear(detail);
    fill(detail, el("p.quiet", "Pick a head by clicking it, or with the arrow keys."));
  }

  async function trace(head, signal) {
    if (!replies.has(headName(head))) {
      await new Promise((resolve) => setTimeout(resolve, KEY_REPEAT_MS));
      signal.throwIfAborted();
      replies.set(headName(head), await auditHead(head, signal));
      signal.throwIfAborted();
    }
    const reply = replies.get(headName(head));
    if (!reply) return el("p.notice", "This file holds the tokens of the listed heads only.");
    sources.light(logitsOf(reply));
    return promoted(audit, reply);
  }

  async function ablated(signal) {
    const reply = await ablate(picked ?? top, signal);
    if (!reply) return el("p.notice", "This file holds no ablation of that head.");
    return ablationView(reply);
  }

  pick(chosen);
  return el(
    "section.audit",
    { "aria-label": "Audit" },
    findings(audit),
    el(
      "div.panes",
      el(
        "div",
        el("h4.label", "Heads by layer"),
        map.element,
        el(
          "p.key",
          el("span.raises", "raises the answer"),
          el("span.lowers", "lowers it"),
          `by up to ${largestOf(audit.heads.flat()).toFixed(2)} in logit`,
        ),
        el(
          "div.choices",
          { role: "group", "aria-label": "Strongest heads" },
          choices,
          ablateButton,
        ),
      ),
      el("div", title, sources.element, detail),
    ),
    ablation,
    Object.values(audit.checks ?? {})
      .filter(Boolean)
      .map(ablationView),
    el("details", el("summary", "Each token’s logit, split"), logitTable(audit.tokens)),
  );
}

const logitsOf = (reply) => reply.source_tokens.map(({ logit }) => logit);

function findings({ top, origin, refusal, cut, probability, ...audit }) {
  const without = audit.probability_without_windows;
  return [
    refusal &&
      el(
        "p.notice",
        `${refusal.reason} The chance that they answer it was ${percent(refusal.answerable)}. `,
        refusal.cause === "unsure"
          ? `What follows explains the withheld answer, which began “${refusal.withheld}”.`
          : "What follows explains the model’s check, in which it may reply “Not stated”.",
      ),
    el(
      "h3",
      `Led by layer ${top.layer}, head ${top.head}, the heads drew most from `,
      el("q", el("bdi", top.text.trim())),
    ),
    el(
      "p.quiet",
      origin && !refusal && `${ORIGINS[origin]} `,
      `${refusal ? "That reply" : "The answer"}’s probability is ${percent(probability)}`,
      without === null ? "." : `, and ${percent(without)} without the windows.`,
      cut && " It was cut short at the token limit.",
    ),
  ];
}

/** At the answer's token that counts most. */
function promoted({ tokens }, ofHead) {
  const weights = tokens.map(({ weight }) => weight);
  const index = weights.indexOf(Math.max(...weights));
  const chips = ofHead.tokens[index].promotes.map(({ text }) => [" ", tokenChip(text)]);
  return el("p.quiet", "At ", tokenChip(tokens[index].text), " it promotes", chips);
}

function logitTable(tokens) {
  const share = (parts, kind) => sumOf(parts.filter((p) => p.kind === kind).map((p) => p.logit));
  const rows = tokens.map(({ text, logit, logprob, parts }) => {
    const shares = Object.keys(PARTS).map((kind) => share(parts, kind));
    const logits = [logit, ...shares, logit - sumOf(shares)];
    return [tokenChip(text), percent(Math.exp(logprob)), ...logits.map(signed)];
  });
  return table("Logits", ["Token", "Probability", "Logit", ...Object.values(PARTS), "Rest"], rows);
}
