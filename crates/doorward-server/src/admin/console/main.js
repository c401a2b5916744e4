// Connects the page's controls to the admin listener.

import { showActivity } from "./activity.js";
import { KeyNeeded, preview, recent, useKey } from "./api.js";
import { button, byId } from "./elements.js";
import { SAMPLES } from "./samples.js";
import { showFailure, showVerdict } from "./verdict.js";

const POLL_MS = 2000;

const [ask, input, unlock] = ["ask", "input", "unlock"].map(byId);
const choice = ask.elements.form;
let checking = null;
let nextPoll = null;

async function check() {
  checking?.abort();
  const { signal } = (checking = new AbortController());
  const form = choice.value;
  byId("verdict").ariaBusy = "true";
  try {
    showVerdict(await preview(form, input.value, signal), form);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof KeyNeeded) lock();
    else showFailure(error.message);
  }
  byId("verdict").ariaBusy = "false";
}

// Goes on until the listener asks for a key, and says whether it did.
async function poll() {
  let state = ["bad", "Unreachable"];
  try {
    const activity = await recent();
    showActivity(activity);
    state = activity.monitor ? ["warn", "Monitoring: nothing is enforced"] : ["good", "Enforcing"];
  } catch (error) {
    if (error instanceof KeyNeeded) {
      lock();
      return true;
    }
  }
  showState(...state);
  unlock.hidden = true;
  byId("console").hidden = false;
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, POLL_MS);
  return false;
}

function lock() {
  clearTimeout(nextPoll);
  useKey("");
  showState("plain", "Locked");
  byId("console").hidden = true;
  unlock.hidden = false;
  byId("key").focus();
}

function showState(tone, label) {
  const state = byId("state");
  state.className = `state ${tone}`;
  // A screen reader announces every write.
  if (state.textContent !== label) state.textContent = label;
}

// The protocol that a pasted request seems to be in, or null for any other text.
function protocolOf(text) {
  try {
    const { model, input, messages, system } = JSON.parse(text);
    if (!Array.isArray(messages)) return model && input ? "responses" : null;
    const blocks = messages.flatMap((message) => message.content);
    return system || blocks.some((block) => block?.tool_use_id) ? "messages" : "chat";
  } catch {
    return null;
  }
}

ask.onsubmit = (event) => {
  event.preventDefault();
  check();
};

ask.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  ask.requestSubmit();
};

input.oninput = (event) => {
  if (event.inputType === "insertFromPaste") choice.value = protocolOf(input.value) ?? choice.value;
};

unlock.onsubmit = async (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  unlock.reset();
  byId("key-error").textContent = "";
  if (await poll()) byId("key-error").textContent = "That is not the key.";
  else input.focus();
};

for (const sample of SAMPLES) {
  const pick = button("button.small", sample.name, () => {
    input.value = sample.input;
    choice.value = sample.form;
    check();
  });
  byId("samples").append(Object.assign(pick, { lang: sample.lang ?? "en" }));
}

poll();
