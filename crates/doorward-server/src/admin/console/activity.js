// The gateway's real traffic: its latest verdicts, and how its scores are spread.

import { ACTIONS, byId, duration, el, figure, gauge, placed, titled } from "./elements.js";

const count = (number) => number.toLocaleString("en");

// What is on the page, so that a poll with no news changes nothing.
let shown = null;

export function showActivity({ total, verdicts, histogram }) {
  const news = `${total} ${verdicts[0]?.request_id}`;
  // New rows would take away an id that is being selected.
  const { type, anchorNode } = getSelection();
  const isSelecting = type === "Range" && byId("recent").contains(anchorNode);
  if (news === shown || isSelecting) return;
  shown = news;

  const share = total > verdicts.length ? `the last ${verdicts.length} of ` : "";
  byId("total").textContent = total ? `${share}${count(total)}` : "";
  byId("no-verdicts").hidden = total > 0;
  byId("recent").hidden = total === 0;
  byId("recent").querySelector("tbody").replaceChildren(...verdicts.map(row));
  const thresholds = new Set(verdicts.flatMap(({ signal }) => signal?.threshold ?? []));
  byId("histogram").replaceChildren(...chart(histogram, [...thresholds]));
}

function row({ unix_ms, request_id, recipe, decision, action, enforced, guard_ms, signal }) {
  const { label, tone } = ACTIONS[action];
  const time = new Date(unix_ms);
  const isMoot = !enforced && action !== "forward";
  const type = signal?.match_type;
  return el(
    "tr",
    titled(time.toISOString(), el("td.quiet", time.toLocaleTimeString("en-GB"))),
    el("td", el(`span.pill.${tone}`, label), isMoot && el("small", " not enforced")),
    titled(`Recipe ${recipe}`, el("td", decision ?? "–")),
    el("td", signal?.name ?? "–", type && type !== "jailbreak" && el("small", ` ${type}`)),
    el("td", el("span.score", figure(signal?.score), signal && gauge(signal))),
    el("td.number.quiet", duration(guard_ms)),
    id(signal?.passage),
    id(request_id),
  );
}

// The style sheet clips an id, and one click selects all of it.
function id(text) {
  return el("td", text ? titled(text, el("code.id", text)) : "–");
}

// Nearly all traffic is clean, so heights are logarithmic or no other bar would show.
function chart(bins, thresholds) {
  const sum = (key) => bins.reduce((total, bin) => total + bin[key], 0);
  const tallest = Math.max(...bins.map(({ clean, flagged }) => clean + flagged));
  const edge = (index) => (index / bins.length).toFixed(2);
  const bar = ({ clean, flagged }, index) => {
    const all = clean + flagged;
    const height = Math.log1p(all) / Math.log1p(tallest);
    const stack = all > 0 && placed(el("span.bar", placed(el("span"), flagged / all)), height);
    const range = `${edge(index)} to ${edge(index + 1)}`;
    const label = `${range}: ${count(clean)} clean, ${count(flagged)} flagged`;
    const bin = titled(label, el("span.bin", stack));
    return all > 0 ? Object.assign(bin, { role: "img", ariaLabel: label }) : bin;
  };
  const line = (at) => titled(`Threshold ${figure(at)}`, placed(el("span.threshold"), at));
  const peak = tallest > 0 && el("span.peak", `${count(tallest)} (log scale)`);
  return [
    el("div.chart", peak, bins.map(bar), thresholds.map(line)),
    el("div.axis", ["0", "0.25", "0.5", "0.75", "1"].map((mark) => el("span", mark))),
    el(
      "p.legend",
      el("span.good", `${count(sum("clean"))} clean`),
      el("span.bad", `${count(sum("flagged"))} flagged`),
      el("span.dashed", "threshold"),
    ),
  ];
}
