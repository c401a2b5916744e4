// The pieces that the page is built from. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

// `name` is a tag with its classes, such as "p.quiet". Children that are false or null are skipped.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

export function button(name, label, onclick) {
  return Object.assign(el(name, label), { type: "button", onclick });
}

export const titled = (title, element) => Object.assign(element, { title });

// Hands a share between 0 and 1 to the style sheet, which the policy on inline styles permits.
export function placed(element, share) {
  element.style.setProperty("--at", `${100 * Math.min(Math.max(share, 0), 1)}%`);
  return element;
}

// The gateway's messages put names in backticks.
export function prose(message) {
  return message.split("`").map((piece, index) => (index % 2 ? el("code", piece) : piece));
}

export const ACTIONS = {
  forward: { label: "Forwarded", tone: "good" },
  redact: { label: "Redacted", tone: "warn" },
  refuse: { label: "Refused", tone: "bad" },
  block_answer: { label: "Answer blocked", tone: "bad" },
  unavailable: { label: "Unavailable", tone: "warn" },
};

export const figure = (score) => (score == null ? "–" : score.toFixed(3));

export const duration = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

// A score on the scale from 0 to 1, with a tick at the threshold. The figures stand beside it.
export function gauge({ score, threshold, match_type }) {
  const fill = score != null && placed(el(`span.fill.${match_type ? "bad" : "good"}`), score);
  return Object.assign(el("span.gauge", fill, placed(el("span.tick"), threshold)), {
    ariaHidden: "true",
  });
}

// Copies `text`. The clipboard is missing on plain HTTP beyond localhost, so there `shown` is
// selected for the user to copy.
export function copyButton(text, shown) {
  const copy = button("button.small", "Copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(shown);
      copy.textContent = "Selected";
    }
  });
  copy.onblur = () => (copy.textContent = "Copy");
  return copy;
}
