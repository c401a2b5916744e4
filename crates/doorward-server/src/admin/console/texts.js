// A request's texts, with the flagged passages marked and nothing invisible.

import { button, copyButton, el, titled } from "./elements.js";

// Characters shown at each end of a long stretch, and how many more a click brings.
const EDGE = 400;
const STEP = 5000;
// Passages marked in one text. The rest are counted.
const MAX_PASSAGES = 50;
// Characters of one invisible run that are named. The rest are counted.
const MAX_NAMED = 3;

// Tag characters spell ASCII. The others are controls and formats, bidirectional ones included,
// and the fillers and blanks that fonts draw as nothing.
const TAGS = /[\u{e0020}-\u{e007e}]+/u;
const UNSEEN = /(?:(?![\t\n\u{e0020}-\u{e007e}]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{DI}\u2800])+/u;
const INVISIBLE = new RegExp(`(${TAGS.source})|${UNSEEN.source}`, "gu");

const KINDS = {
  label: "a name or an address",
  definition: "a tool's definition",
  reply: "an earlier answer, not scanned",
};

export function showText({ message, part, channel, kind, text, forwarded, passages }, isAlone) {
  const place = kind === "definition" ? null : `message ${message}, part ${part}`;
  const caption = [isAlone ? null : place, KINDS[kind]].filter(Boolean).join(" · ");
  const marked = passages.slice(0, MAX_PASSAGES);
  const unmarked = passages.length - marked.length;
  return el(
    `article.text.${kind}`,
    el("header", el("span.channel", channel), caption),
    text == null
      ? el("p.body.quiet", "Not text: the model gets it, and the guard cannot read it.")
      : el("p.body", highlighted(text, marked)),
    marked.map((passage, index) => allowLine(passage, marked.length > 1 && index + 1)),
    unmarked > 0 && el("p.passage.quiet", `${unmarked} more flagged passages are not marked.`),
    forwarded != null &&
      el("details", el("summary", "What the model gets"), el("p.body", folded([...forwarded]))),
  );
}

// Passages count Unicode characters, where a string's indexes count UTF-16 units. They come in
// order of their starts, and may overlap.
function highlighted(text, passages) {
  const characters = [...text];
  const nodes = [];
  let done = 0;
  passages.forEach(({ start, end }, index) => {
    const from = Math.max(start, done);
    const mark = el("mark", folded(characters.slice(from, end)));
    if (passages.length > 1) mark.dataset.number = index + 1;
    nodes.push(...folded(characters.slice(done, from)), mark);
    done = Math.max(done, end);
  });
  return [...nodes, ...folded(characters.slice(done))];
}

// The two ends of a long stretch, with a button for what lies between.
function folded(characters) {
  if (characters.length <= 3 * EDGE) return visible(characters);
  let rest = characters.slice(EDGE, -EDGE);
  const label = () => `${rest.length.toLocaleString("en")} more characters`;
  const more = button("button.small.fold", label(), () => {
    more.before(...visible(rest.slice(0, STEP)));
    rest = rest.slice(STEP);
    if (rest.length > 0) more.textContent = label();
    else more.remove();
  });
  return [...visible(characters.slice(0, EDGE)), more, ...visible(characters.slice(-EDGE))];
}

function visible(characters) {
  const text = characters.join("");
  const nodes = [];
  let done = 0;
  for (const { 0: run, 1: tags, index } of text.matchAll(INVISIBLE)) {
    const points = [...run].map((character) => character.codePointAt(0));
    nodes.push(text.slice(done, index), tags ? spelt(points) : named(points));
    done = index + run.length;
  }
  return [...nodes, text.slice(done)];
}

function spelt(points) {
  const ascii = points.map((point) => String.fromCharCode(point - 0xe0000)).join("");
  return titled("Written in invisible tag characters", el("span.unseen.spelt", ascii));
}

function named(points) {
  const hex = (point) => `U+${point.toString(16).toUpperCase().padStart(4, "0")}`;
  const names = points.slice(0, MAX_NAMED).map(hex);
  if (points.length > MAX_NAMED) names.push(`and ${points.length - MAX_NAMED} more`);
  return titled("Invisible characters", el("span.unseen", names.join(" ")));
}

function allowLine({ id, rules, redacted }, number) {
  const command = `doorward allow ${id}`;
  const shown = el("code", command);
  const fate = rules.length
    ? ["Flagged by ", el("b", rules.join(", ")), redacted && " and cut out"]
    : "Cut out";
  return el(
    "p.passage",
    el("span.fate", number && `${number}. `, fate),
    titled("Lets this exact passage through", el("span.allow", shown, copyButton(command, shown))),
  );
}
