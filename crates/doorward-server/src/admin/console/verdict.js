// What the policy would do with the text on the bench, and why.

import { ACTIONS, byId, duration, el, figure, gauge, prose, titled } from "./elements.js";
import { showText } from "./texts.js";

const MEANINGS = {
  forward: "Nothing is refused or cut.",
  redact: "The marked text is cut out, and the rest goes on to the model.",
  block_answer: "The caller gets an error in place of this answer.",
};

export function showVerdict(verdict, form) {
  const { action, signals, decisions, texts, texts_omitted: omitted } = verdict;
  const isUnread = form === "assistant" && !signals.some(({ stage }) => stage === "response");
  const { label, tone } = isUnread ? { label: "Not read", tone: "plain" } : ACTIONS[action];
  const meaning = isUnread
    ? "This recipe has no response guard, so it does not read answers."
    : (MEANINGS[action] ?? `No model sees it. The caller is told: “${verdict.refusal}”`);
  const warnings = verdict.warnings.filter((code) => code !== "redacted" || action !== "redact");
  const facts = [`recipe ${verdict.recipe}`, duration(verdict.guard_ms), ...warnings];
  show(banner(tone, label, meaning, facts.join(" · ")), [
    el(
      "div.texts",
      texts.map((text) => showText(text, texts.length === 1)),
      texts.length === 0 && el("p.quiet", "It holds no text that the guard reads."),
      omitted > 0 && el("p.quiet", `${omitted} more texts are not shown.`),
    ),
    section("Rules", signals.map(rule), "No rule was evaluated."),
    section("Decisions, by precedence", decisions.map(decision), "This recipe has no decisions."),
  ]);
  scrollToFirstMark(byId("reasons").querySelector(".texts"));
}

export function showFailure(message) {
  show(banner("plain", "No verdict", prose(message)), []);
}

function show(outcome, reasons) {
  byId("outcome").replaceChildren(outcome);
  byId("reasons").replaceChildren(...reasons);
  // On a narrow screen the verdict lies below the form.
  byId("outcome").scrollIntoView({ block: "nearest" });
}

function scrollToFirstMark(texts) {
  const top = texts.querySelector("mark")?.offsetTop ?? 0;
  texts.scrollTop = top - texts.clientHeight / 3;
}

function banner(tone, label, meaning, facts) {
  return el(`div.banner.${tone}`, el("h2", label), el("span.facts", facts), el("p", meaning));
}

function section(title, rows, otherwise) {
  return el("div", el("h3", title), rows.length ? el("ul.rows", rows) : el("p.quiet", otherwise));
}

function rule(signal) {
  const { name, stage, score, threshold, coverage, match_type: type, unknown } = signal;
  const notes = [
    stage === "response" && "reads answers",
    coverage < 1 && `read ${Math.floor(100 * coverage)}%`,
    type && unknown && "unknown",
  ];
  const without = unknown ? "unknown" : score == null ? "nothing to read" : "no match";
  const figures = el("span.figures", el("b", figure(score)), ` / ${figure(threshold)}`);
  return el(
    "li.rule",
    el("span.name", name, el("small", notes.filter(Boolean).join(", "))),
    gauge(signal),
    titled(`Score ${score ?? "none"}, threshold ${threshold}`, figures),
    el(`span.pill.${type ? "bad" : unknown ? "warn" : "plain"}`, type ?? without),
  );
}

function decision({ name, priority, won, why }) {
  return el(
    `li.decision.${won ? "won" : "lost"}`,
    el("span.name", name, el("small", `priority ${priority}`)),
    el("span.why", prose(why)),
    el(`span.pill.${won ? "chosen" : "plain"}`, won ? "won" : "lost"),
  );
}
