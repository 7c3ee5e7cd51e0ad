// One document in the list. It is updated in place, so that polling never takes the focus away.

import { get, remove } from "#api";
import { confirming, dotted, el, fill } from "#dom";
import { count, percent } from "#format";
import { load } from "#loading";
import { strip } from "#strip";
import { versionList } from "#versions";

const VISIBLE_CHANGE = 1 / 200; // of the windows: a long document's map is large

export function documentRow(id, onChanged) {
  const path = `documents/${id}`;
  const windows = strip();
  const tick = el("input", { type: "checkbox", checked: true });
  const progress = el("progress", { "aria-label": "Indexing" });
  const [name, status, notes, deleting] = [el("bdi"), el("p.quiet"), el("div"), el("div")];
  const deleteButton = confirming("Delete", deleting, "Its versions and answers go too.", () =>
    load(deleting, "Deleting…", () => remove(path).then(onChanged)),
  );
  const versions = versionList(path, onChanged);
  const heading = el("div.heading", el("label", tick, name), deleteButton);
  const element = el("li", heading, windows.canvas, progress, status, notes, deleting);
  element.append(versions.element);
  let current, mapped;

  /** Says whether anything changed. */
  function update(now) {
    if (JSON.stringify(now) === JSON.stringify(current)) return false;
    if (now.version !== current?.version || now.updating !== current.updating) versions.show();
    current = now;
    name.textContent = now.name;
    deleteButton.ariaLabel = `Delete ${now.name}`;
    tick.disabled = now.status === "failed";
    windows.canvas.hidden = now.status !== "ready";
    progress.hidden = now.status !== "indexing" && !now.updating;
    progress.value = now.progress;
    fill(status, describe(now));
    fill(
      notes,
      now.error && el("p.notice.error", now.error),
      now.warnings.map((warning) => el("p.notice", warning)),
    );
    return true;
  }

  async function updateStrip() {
    const { status, version, windows: total, windows_with_state: stored } = current;
    if (status !== "ready") return;
    const isUniform = stored === 0 || stored === total;
    const change = mapped?.version === version ? Math.abs(stored - mapped.stored) : Infinity;
    if (change === 0 || (!isUniform && change < total * VISIBLE_CHANGE)) return;
    const hasState = isUniform
      ? Array(total).fill(stored > 0)
      : (await get(`${path}/windows`)).has_state;
    mapped = { version, stored };
    windows.show({ hasState });
  }

  return { id, element, tick, windows, update, updateStrip, name: () => current.name };
}

function describe({ status, updating, progress, tokens, windows, windows_with_state: stored }) {
  if (status === "failed") return "Could not be indexed";
  if (status === "indexing") return `Indexing, ${Math.floor(100 * progress)}%`;
  return dotted(
    count(tokens, "token"),
    `state for ${stored.toLocaleString("en")} of ${count(windows, "window")}`,
    updating && `updating, ${percent(progress)}`,
  );
}
