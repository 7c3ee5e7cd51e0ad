// A document as a strip of windows. Where they outnumber the cells that fit, a cell stands for
// several, and is filled by the share of them that have state. Routed windows are underlined.

import { el } from "#dom";

const NARROWEST_CELL = 4;
const [MARKER_HEIGHT, MARKER_GAP] = [5, 2];

const painters = new WeakMap();
const resizes = new ResizeObserver((entries) => entries.forEach((e) => painters.get(e.target)()));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  document.querySelectorAll(".strip").forEach((canvas) => painters.get(canvas)()),
);

export function strip() {
  const canvas = el("canvas.strip", { role: "img" });
  let shown = { hasState: [], routed: [] };
  painters.set(canvas, () => paint(canvas, shown));
  resizes.observe(canvas);
  return {
    canvas,
    dispose: () => resizes.unobserve(canvas),
    show(changes) {
      shown = { ...shown, ...changes };
      const stored = shown.hasState.filter(Boolean).length;
      const routed = shown.routed.length ? `. Routed to window ${shown.routed.join(", ")}` : "";
      canvas.ariaLabel = `State for ${stored} of ${shown.hasState.length} windows${routed}`;
      paint(canvas, shown);
    },
  };
}

function paint(canvas, { hasState, routed }) {
  const pixels = (length) => Math.round(length * devicePixelRatio);
  const width = (canvas.width = pixels(canvas.clientWidth));
  const height = (canvas.height = pixels(canvas.clientHeight));
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const cells = Math.min(hasState.length, Math.floor(width / pixels(NARROWEST_CELL)));
  const gap = pixels(width / cells > pixels(12) ? 2 : 1);
  const cellOf = (window) => Math.floor((window * cells) / hasState.length);
  const edge = (cell) => Math.round((cell * (width + gap)) / cells);

  function draw(cell, colour, bottom, tall) {
    pen.fillStyle = style.getPropertyValue(colour);
    pen.fillRect(edge(cell), bottom - tall, edge(cell + 1) - edge(cell) - gap, tall);
  }

  const [all, stored] = [new Uint32Array(cells), new Uint32Array(cells)];
  hasState.forEach((has, window) => {
    all[cellOf(window)] += 1;
    stored[cellOf(window)] += has;
  });
  const full = height - pixels(MARKER_HEIGHT + MARKER_GAP);
  for (let cell = 0; cell < cells; cell++) {
    draw(cell, "--rule", full, full);
    draw(cell, "--stored", full, Math.ceil((full * stored[cell]) / all[cell]));
  }
  for (const window of routed) draw(cellOf(window), "--accent", height, pixels(MARKER_HEIGHT));
}
