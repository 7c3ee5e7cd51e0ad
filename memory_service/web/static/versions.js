// A document's versions, to download, restore or purge, and the export of them all.

import { download, get, post } from "#api";
import { button, byId, confirming, dotted, el, fill } from "#dom";
import { count } from "#format";
import { load } from "#loading";

const WHEN = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });

export function versionList(path, onChanged) {
  const [list, acting] = [el("div"), el("div")];
  const element = el("details.versions", { ontoggle: show }, el("summary", "Versions"), list, acting);
  const act = (label, work) => load(acting, label, (signal) => work(signal).then(() => null));
  const change = (label, call) => act(label, () => post(`${path}/${call}`).then(onChanged).then(show));

  function row({ version, created, name, characters, current }) {
    const action = (label, onclick) =>
      button("button.link", label, onclick, { "aria-label": `${label} version ${version}` });
    const read = (signal) =>
      download(`${path}/text?version=${version}`, `${name}.${version}.txt`, signal);
    return el(
      "p.quiet",
      dotted(
        `${version}: ${WHEN.format(new Date(created))}`,
        count(characters, "character"),
        action("Download", () => act("Downloading…", read)),
        current
          ? "current"
          : action("Restore", () => change("Restoring…", `versions/${version}/restore`)),
      ),
    );
  }

  function show() {
    if (!element.open) return void fill(list);
    load(list, "Loading…", async () => {
      const versions = await get(`${path}/versions`);
      const warning = "The other versions and the recorded answers are destroyed.";
      const purge = confirming("Purge", acting, warning, () => change("Purging…", "purge"));
      return [versions.toReversed().map(row), versions.length > 1 && el("p.quiet", purge)];
    });
  }

  return { element, show };
}

export function offerExport() {
  const save = (signal) => download("export", "memory-service.zip", signal);
  byId("export").addEventListener("click", () => load(byId("exporting"), "Exporting…", save));
}
