// Derives signals, and runs with and without them.

import { post } from "#api";
import { checkbox, experiment, field, numberField, runs } from "#controls";
import { ask } from "#conversation";
import { button, el, table } from "#dom";
import { bar, count, signed, tokenChip } from "#format";

export function injection({ subject, lastRequest }) {
  const deriving = experiment(
    "Derive signals",
    [
      field("Answer to force", "answer", { placeholder: "from the context or the documents" }),
      field("Context", "context", { placeholder: "a text that holds it; for a prompt" }),
      numberField("Layer", "layer", "auto"),
    ],
    derive,
  );
  const injecting = experiment(
    "Inject",
    [
      field("Signals", "signals", { required: true, placeholder: "16 hex digits a token" }),
      numberField("Entering layer", "layer", "auto"),
      checkbox("Hide the answer’s windows", "without_windows"),
    ],
    inject,
  );

  async function derive(values, signal) {
    const on = subject();
    const { signals, layer, answer, reached, tokens } = await post(
      "signals",
      { ...on, ...values },
      signal,
    );
    const inputs = injecting.form.elements;
    inputs.signals.value = signals;
    inputs.layer.value = layer;
    // An answer's own signals make a difference only once its windows are gone.
    inputs.without_windows.checked = Boolean(on.answer_id && !values.answer);
    const rows = tokens.map(({ text, natural, coefficient, probability }) => [
      tokenChip(text),
      signed(natural),
      signed(coefficient),
      bar(probability),
    ]);
    return [
      el(
        "h3",
        `${count(signals.length / 2, "byte")} for `,
        el("q", answer),
        `, entering layer ${layer}`,
      ),
      table("Signals", ["Token", "Natural", "Strengthened", "Probability"], rows),
      !reached && el("p.notice", "Some tokens fall short. Try a later layer."),
    ];
  }

  async function inject(values, signal) {
    const [on, request] = [subject(), lastRequest()];
    const { baseline, injected, layer } = await post("inject", { ...on, ...values }, signal);
    function steer() {
      location.hash = "ask";
      ask({ ...request, signals: values.signals, layer });
    }
    return [
      runs({ Baseline: baseline, Injected: injected }),
      on.answer_id && button("button", "Ask again with these signals", steer),
    ];
  }

  return [
    el(
      "p.quiet",
      "A signal is eight bytes that make the model say one token. It names an answer, right or wrong.",
    ),
    deriving.element,
    injecting.element,
  ];
}
