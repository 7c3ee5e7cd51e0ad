// Takes files that are chosen, or dropped anywhere on the page.

import { upload } from "#api";
import { refresh } from "#documents";
import { button, byId, el } from "#dom";
import { load } from "#loading";

let queue = Promise.resolve(); // one at a time, so that many files do not fill the server's queue

function add(file) {
  const slot = el("div");
  const dismiss = button("button.link", "Dismiss", () => {
    byId("files").focus();
    entry.remove();
  });
  const entry = el("div.upload", el("div.heading", el("bdi", file.name), dismiss), slot);
  byId("uploads").append(entry);
  load(slot, "Reading…", async (signal) => {
    const sent = queue.then(() => checkReadable(file)).then(() => upload(file, signal));
    queue = sent.catch(() => {});
    await sent;
    await refresh();
    entry.remove();
  });
}

// Sending a folder fails just as a lost connection does.
const checkReadable = (file) =>
  file
    .stream()
    .getReader()
    .read()
    .catch(() => Promise.reject(new Error("This cannot be read. For a folder, drop its files.")));

export function acceptFiles() {
  byId("files").addEventListener("change", ({ target }) => {
    [...target.files].forEach(add);
    target.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") [...event.dataTransfer.files].forEach(add);
    });
  }
}
