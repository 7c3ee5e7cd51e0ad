// The text that the model read, with each token shaded by the logit that was drawn from it.

import { el } from "#dom";
import { heat, largestOf, signed, sumOf, withoutBlankLines } from "#format";

const SOURCE_NAMES = {
  prefix: "Instructions",
  question: "Question",
  prompt: "Prompt",
  answer: "Answer so far",
};

/** Gives the element, and `light`, which takes a logit for each token, or nothing for no shading. */
export function sourceTokens({ source_tokens: tokens, top }, nameOf) {
  const groups = groupBySource(tokens).map((group) => groupView(group, top, nameOf));
  // The best window is read last.
  const ordered = [...groups.filter((g) => g.isText).reverse(), ...groups.filter((g) => !g.isText)];
  return {
    element: el(
      "div.source-tokens",
      ordered.map((group) => group.element),
    ),
    light(logits = tokens.map(() => 0)) {
      const logitOf = (piece) => sumOf(piece.indices.map((index) => logits[index]));
      const largest = largestOf(groups.flatMap((group) => group.pieces.map(logitOf)));
      for (const group of groups) group.light(logitOf, largest);
    },
  };
}

function groupBySource(tokens) {
  const groups = new Map();
  tokens.forEach((token, index) => {
    const key = [token.source, token.document, token.window].join();
    if (!groups.has(key)) groups.set(key, { ...token, pieces: [] });
    const { pieces } = groups.get(key);
    const last = pieces.at(-1);
    // A character of several bytes can be split among tokens, and each of them reports it whole.
    if (token.start !== null && token.start < last?.end) {
      last.text += Array.from(token.text)
        .slice(last.end - token.start)
        .join("");
      last.end = Math.max(last.end, token.end);
      last.indices.push(index);
    } else if (last?.text.endsWith("\n") && !token.text.trim()) {
      last.text += token.text;
      last.indices.push(index);
    } else {
      pieces.push({ ...token, indices: [index] });
    }
  });
  return [...groups.values()];
}

function groupView({ source, document, window, pieces }, top, nameOf) {
  const isText = source === "window" || source === "prompt";
  const holdsTop = isText && document === top.document && window === top.window;
  const name = SOURCE_NAMES[source] ?? [el("bdi", nameOf(document)), `, window ${window}`];
  const [total, text] = [el("span.total"), el("p", { dir: "auto" })];
  const summary = el("summary", el("span", name), total);

  function light(logitOf, largest) {
    total.textContent = signed(sumOf(pieces.map(logitOf)));
    text.replaceChildren(
      ...pieces.map((piece) =>
        el(
          isText && piece.start === null ? "span.context" : "span",
          { title: signed(logitOf(piece)), ...heat(logitOf(piece), largest, 0.7) },
          withoutBlankLines(piece.text),
        ),
      ),
    );
  }

  return { element: el("details", { open: holdsTop }, summary, text), isText, pieces, light };
}
