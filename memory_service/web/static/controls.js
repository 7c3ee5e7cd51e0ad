// What the workbench's tools are made of.

import { el } from "#dom";
import { bar, marked, tokenChip } from "#format";
import { load } from "#loading";

export const field = (label, name, attributes = {}) =>
  el("label.field", label, el("input", { name, autocomplete: "off", ...attributes }));

export const numberField = (label, name, placeholder) =>
  field(label, name, { type: "number", min: 0, placeholder });

export const checkbox = (label, name) =>
  el("label.check", el("input", { name, type: "checkbox" }), label);

/** A form and its result. `work(values, signal)` gets only the fields that are filled in. */
export function experiment(action, fields, work) {
  const result = el("div.result");
  const form = el("form.fields", fields, el("button.primary", action));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    load(result, "Running…", (signal) => work(valuesOf(form), signal));
  });
  return { form, element: el("div", form, result) };
}

function valuesOf(form) {
  const valueOf = ({ type, value, checked }) =>
    type === "checkbox" ? checked : type === "number" ? Number(value) : value;
  const filled = [...form.elements].filter((input) => input.name && input.value.trim());
  return Object.fromEntries(filled.map((input) => [input.name, valueOf(input)]));
}

/** Continuations side by side, by title, each with the candidates for its first token. */
export const runs = (byTitle) =>
  el(
    "div.runs",
    Object.entries(byTitle).map(([title, { text, cut, top_tokens: candidates }]) =>
      el(
        "div.run",
        el("h4.label", title),
        el("p.text", { dir: "auto" }, marked(text, cut).trim() || el("i.quiet", "nothing")),
        el(
          "div.candidates",
          candidates.map((each) => [tokenChip(each.text), bar(each.probability)]),
        ),
      ),
    ),
  );
