// The list of documents, kept up to date by polling.

import { get } from "#api";
import { documentRow } from "#document-row";
import { byId } from "#dom";

const [SHORTEST_WAIT, LONGEST_WAIT] = [700, 15_000];
const REST_PER_WORK = 8; // a server that is slow to list is asked less often

const rows = new Map();
let [wait, timer, latest] = [SHORTEST_WAIT, null, 0];

export const nameOf = (id) => rows.get(id)?.name() ?? id;

/** The ticked documents' ids. Nothing stands for all of them, as in the API. */
export function ticked() {
  const usable = [...rows.values()].filter(({ tick }) => !tick.disabled);
  const ids = usable.filter(({ tick }) => tick.checked).map(({ id }) => id);
  return ids.length < usable.length ? ids : undefined;
}

export function showRouted(sources) {
  for (const { id, windows } of rows.values()) {
    windows.show({ routed: sources.filter((s) => s.document === id).map((s) => s.window) });
  }
}

export async function refresh() {
  clearTimeout(timer);
  const [turn, started] = [++latest, performance.now()];
  let [isBusy, problem] = [false, ""];
  try {
    const documents = await get("documents");
    if (turn !== latest) return;
    isBusy = show(documents) || documents.some((d) => d.status === "indexing" || d.updating);
    for (const row of rows.values()) await row.updateStrip().catch(unlessGone);
  } catch (error) {
    problem = `${error.message} This page keeps trying.`;
  }
  if (turn !== latest) return;
  const banner = byId("connection");
  banner.hidden = !problem;
  if (banner.textContent !== problem) banner.textContent = problem;
  wait = isBusy ? SHORTEST_WAIT : Math.min(1.5 * wait, LONGEST_WAIT);
  const rest = Math.min(REST_PER_WORK * (performance.now() - started), LONGEST_WAIT);
  timer = setTimeout(() => document.hidden || refresh(), Math.max(wait, rest));
}

function unlessGone(error) {
  if (error.status !== 404) throw error;
}

function show(documents) {
  const ids = new Set(documents.map(({ id }) => id));
  for (const row of rows.values()) {
    if (ids.has(row.id)) continue;
    if (row.element.contains(document.activeElement)) byId("files").focus();
    row.element.remove();
    row.windows.dispose();
    rows.delete(row.id);
  }
  for (const id of ids) {
    if (rows.has(id)) continue;
    rows.set(id, documentRow(id, refresh));
    byId("documents").append(rows.get(id).element);
  }
  byId("no-documents").textContent = "No documents yet.";
  byId("no-documents").hidden = rows.size > 0;
  byId("strip-key").hidden = byId("export").hidden = rows.size === 0;
  return documents.map((each) => rows.get(each.id).update(each)).includes(true);
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
