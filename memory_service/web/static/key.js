// The API key: asked for when the server wants one, and kept for this tab.

import { byId } from "#dom";

const ITEM = "memory-service-key";
const dialog = byId("key-dialog");

export const storedKey = () => sessionStorage.getItem(ITEM);

dialog.addEventListener("submit", () => {
  sessionStorage.setItem(ITEM, byId("key").value.trim());
  byId("key").value = "";
});

/** Every request that was refused waits for the same dialog. */
export function askForKey() {
  if (!dialog.open) {
    byId("key-refused").hidden = storedKey() === null;
    sessionStorage.removeItem(ITEM);
    dialog.showModal();
  }
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}
