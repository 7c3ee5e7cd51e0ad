// The waiting, stopped and failed states of anything that takes a request.

import { button, el, fill } from "#dom";

const running = new WeakMap();

/** Stops the slot's work, and empties it. */
export function clear(slot) {
  running.get(slot)?.abort();
  running.delete(slot);
  fill(slot);
}

/** Fills the slot with what `work(signal)` gives. Newer work in a slot replaces the older. */
export async function load(slot, label, work) {
  clear(slot);
  const controller = new AbortController();
  running.set(slot, controller);
  const stop = button("button.link", "Stop", () => controller.abort());
  fill(slot, el("p.waiting", { role: "status" }, label, stop));
  let result;
  try {
    result = await work(controller.signal);
  } catch (error) {
    const again = button("button.link", "Try again", () => load(slot, label, work));
    result = controller.signal.aborted
      ? el("p.notice", "Stopped. ", again)
      : el("p.notice.error", { role: "alert" }, error.message, " ", again);
  }
  if (running.get(slot) === controller) fill(slot, result);
}
