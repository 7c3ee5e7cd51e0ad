// A grid of values with layers running across. With `onPick`, it is one stop for the Tab key, and
// the arrow keys move within it.

import { el } from "#dom";
import { heat, largestOf } from "#format";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LABELLED_LAYERS = 8;

let heatmapCount = 0;

/** `values` is [layer][row]. `describe(layer, row)` words a cell, and `start` is the first cursor. */
export function heatmap(values, { label, rowLabels, describe, start, onPick }) {
  const [largest, prefix] = [largestOf(values.flat()), `heatmap-${heatmapCount++}`];
  const cells = values.map((column, layer) =>
    column.map((value, row) =>
      el("div.cell", {
        id: `${prefix}-${layer}-${row}`,
        role: onPick ? "gridcell" : "cell",
        title: describe(layer, row),
        onclick: onPick && (() => onPick([layer, row])),
        ...heat(value, largest, 0.6), // the curve keeps weak cells visible
      }),
    ),
  );
  const every = Math.ceil(values.length / LABELLED_LAYERS);
  const element = el(
    "div.heatmap",
    { role: onPick ? "grid" : "table", "aria-label": label, "--layers": values.length },
    rowLabels.map((name, row) =>
      el(
        "div",
        { role: "row" },
        el("span", { role: "rowheader" }, name),
        cells.map((c) => c[row]),
      ),
    ),
    el(
      "div.layers",
      { "aria-hidden": "true" },
      el("span"),
      values.map((_, layer) => el("span", layer % every ? "" : layer)),
    ),
  );
  const cellAt = ([layer, row]) => cells[layer]?.[row];
  let cursor = start;

  function select(place) {
    cursor = place ?? cursor;
    element.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    element.setAttribute("aria-activedescendant", cellAt(cursor).id);
    if (place) cellAt(place).ariaSelected = true;
  }

  function onKey(event) {
    const step = ["Enter", " "].includes(event.key) ? [0, 0] : STEPS[event.key];
    if (event.key === "Escape") onPick(null);
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = [cursor[0] + step[0], cursor[1] + step[1]];
    if (cellAt(next)) onPick(next);
  }

  if (onPick) {
    element.tabIndex = 0;
    element.addEventListener("keydown", onKey);
  }
  return { element, cellAt, select };
}
