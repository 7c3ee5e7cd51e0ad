// How numbers, text and tokens are shown.

import { el } from "#dom";

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.1 || (share > 0.99 && share < 0.9995) ? 1 : 0)}%`;
}

export function signed(number) {
  const size = Math.abs(number).toFixed(2);
  return Number(size) ? `${number < 0 ? "−" : "+"}${size}` : size;
}

export const duration = (ms) =>
  ms < 1000 ? `${ms < 1 ? ms : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

export const withoutBlankLines = (text) => text.replace(/[\n\f]\s*/g, "\n");

/** Shows the spaces and line ends that tell one token from another. */
export const tokenChip = (text) =>
  el("bdi.token", text.replaceAll(" ", "·").replaceAll("\n", "↵").replaceAll("\t", "⇥") || "∅");

export const bar = (share, label = percent(share)) =>
  el("span.bar", el("i", { "--share": share }), el("span", label));

/** Attributes that shade an element: warm for a positive value, cool for a negative one. */
export const heat = (value, largest, curve = 1) => ({
  "--heat": (Math.abs(value / (largest || 1)) ** curve).toFixed(3),
  "data-negative": value < 0,
});

export const largestOf = (values) =>
  values.reduce((most, each) => Math.max(most, Math.abs(each)), 0);

export const sumOf = (values) => values.reduce((total, each) => total + each, 0);

export const marked = (text, cut) => (cut ? `${text.trimEnd()} … (cut short)` : text);
