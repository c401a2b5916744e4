// Calls to the admin listener. Paths are relative, so that a proxy may mount it anywhere.

// Only ever here: storage would outlive the page, and a cookie would ride on other sites' requests.
let key = "";

export class KeyNeeded extends Error {}

export function useKey(typed) {
  // A header holds bytes, one to a character.
  key = String.fromCharCode(...new TextEncoder().encode(typed.trim()));
}

export function recent() {
  return call("api/v1/verdicts", { signal: AbortSignal.timeout(10_000) });
}

// `form` is a channel, for plain text, or the protocol of a whole request.
export function preview(form, input, signal) {
  const isText = ["user", "tool", "assistant"].includes(form);
  const path = `api/v1/routing/preview${isText ? "" : `?protocol=${form}`}`;
  const body = isText ? JSON.stringify({ text: input, channel: form }) : input;
  return call(path, { method: "POST", body, signal });
}

async function call(path, options) {
  const headers = key ? { "x-doorward-key": key } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The gateway cannot be reached.");
  });
  if (response.status === 401) throw new KeyNeeded();
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The gateway answered ${response.status}.`);
}
