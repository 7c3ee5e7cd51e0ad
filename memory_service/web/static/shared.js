// The start of the file that `audit --html` writes: the audit view, on saved replies.

import { headName } from "#ablation";
import { auditView } from "#audit";
import { byId, el, fill } from "#dom";

const saved = JSON.parse(byId("saved").textContent);

fill(
  document.querySelector("main"),
  el("p.label", "memory-service · audit of the answer"),
  el("h1.answer", { dir: "auto" }, saved.audit.answer?.trim() ?? "No answer found"),
  saved.rival !== null && el("p.quiet", `Logits are the lead over “${saved.rival}”.`),
  auditView(saved.audit, {
    nameOf: (id) => saved.names[id],
    heads: saved.heads,
    chosen: saved.chosen,
    auditHead: (head) => saved.byHead[headName(head)],
    ablate: (head) => saved.ablations[headName(head)],
  }),
);
