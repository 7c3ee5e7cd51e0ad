// Calls to the server. Every failure becomes an Error whose message can be shown as it is.

import { askForKey, storedKey } from "#key";

const UNREACHABLE = "Cannot reach the server. Check that memory-service is running.";
const CUT_OFF = "The server stopped in the middle of the answer.";

const failWith = (message) => () => Promise.reject(new Error(message));

// A header holds bytes, and the server reads the key's as UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function send(path, options = {}) {
  const key = storedKey();
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${asBytes(key)}` }) };
  const reply = await fetch(`v1/${path}`, { ...options, headers }).catch(failWith(UNREACHABLE));
  if (reply.ok) return reply;
  if (reply.status === 401) {
    if (!storedKey() || storedKey() === key) await askForKey();
    return send(path, options);
  }
  const problem = await reply.json().catch(() => null);
  const error = new Error(problem?.detail ?? `The server answered with status ${reply.status}.`);
  throw Object.assign(error, { status: reply.status });
}

const parsed = async (reply) => (await reply).json().catch(failWith(UNREACHABLE));

const json = (body, signal) => ({
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(body),
  signal,
});

export const get = (path) => parsed(send(path));
export const post = (path, body, signal) => parsed(send(path, json(body, signal)));
export const remove = (path) => send(path, { method: "DELETE" });

/** A plain link would not carry the key. */
export async function download(path, name, signal) {
  const body = await (await send(path, { signal })).blob().catch(failWith(UNREACHABLE));
  const href = URL.createObjectURL(body);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function upload(file, signal) {
  const body = new FormData();
  body.append("file", file);
  return parsed(send("documents", { method: "POST", body, signal }));
}

/** Passes `sources` and `delta` events to the handlers of those names, and gives the answer. */
export async function query(request, handlers, signal) {
  const reply = await send("query", json({ ...request, stream: true }, signal));
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ;) {
    const { done, value } = await reader.read().catch(failWith(CUT_OFF));
    if (done) throw new Error(CUT_OFF);
    const frames = (unread + value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      // The flag lets "." match U+2028, which JSON leaves as it is.
      const [, event, data] = frame.match(/^event: (\w+)\ndata: (.*)/s) ?? [];
      if (event === "answer") return JSON.parse(data);
      if (event === "problem") throw new Error(JSON.parse(data).detail);
      handlers[event]?.(JSON.parse(data));
    }
  }
}
