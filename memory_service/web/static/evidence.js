// Passages: a cited sentence in its window, and whole windows.

import { nameOf } from "#documents";
import { dotted, el } from "#dom";
import { signed, withoutBlankLines } from "#format";

const STATES = { loaded: "state loaded", computed: "state computed", unread: "not read" };

export const windowName = (source) => [
  el("bdi", nameOf(source.document)),
  `, window ${source.window}`,
];

/** Shows up to `around` characters of the window on each side. */
export function citationView(citation, sources, around, action) {
  const { document, window, start, end, text, line, location, heading } = citation;
  const source = sources.find((each) => each.document === document && each.window === window);
  // Offsets count code points, and a sentence can reach beyond either end of its window.
  const characters = Array.from(source?.text ?? "");
  const before = characters.slice(0, Math.max(0, start - source?.start));
  const after = characters.slice(end - source?.start);
  const place = dotted(
    el("bdi.name", nameOf(document)),
    heading && el("bdi", heading),
    location && el("bdi", location),
    `line ${line}`,
  );
  return el(
    "figure.passage",
    el(
      "blockquote",
      { dir: "auto" },
      leadIn(before, around),
      el("mark", text),
      leadOut(after, around),
    ),
    el("figcaption", el("span", place), action),
  );
}

function leadIn(characters, most) {
  const text = withoutBlankLines(characters.slice(-most).join(""));
  return characters.length > most ? `…${text.replace(/^\S{0,20}\s/, "")}` : text.trimStart();
}

function leadOut(characters, most) {
  const text = withoutBlankLines(characters.slice(0, most).join(""));
  return characters.length > most ? `${text.replace(/\s\S{0,20}$/, "")}…` : text.trimEnd();
}

export const sourceView = (source) =>
  el(
    "figure.passage",
    el("blockquote", { dir: "auto" }, withoutBlankLines(source.text.trim())),
    el(
      "figcaption",
      el("span", dotted(windowName(source), `score ${signed(source.score)}`, STATES[source.state])),
    ),
  );
