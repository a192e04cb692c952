// One scale of confidence for the list, the record, the highlights and the charts.

import { element, share } from "./dom.js";

export const LEVELS = [
  { tone: "low", from: 0, name: "Below 70%" },
  { tone: "middle", from: 0.7, name: "70 to 90%" },
  { tone: "high", from: 0.9, name: "90% and above" },
];

export const toneOf = (confidence) =>
  (LEVELS.findLast((level) => confidence >= level.from) ?? LEVELS[0]).tone;

// Rounded down, so that the figure never claims more than its colour.
export const percent = (fraction) => `${Math.floor(100 * fraction + 1e-9)}%`;

export function cellTone(cell) {
  if (cell.error || cell.problem) return "low";
  return cell.confidence == null ? "person" : toneOf(cell.confidence);
}

export function meter(confidence) {
  return element(
    "span.meter",
    { "data-tone": toneOf(confidence), title: `Confidence ${percent(confidence)}` },
    element("span", {}, percent(confidence)),
    element("span.bar", {}, element("span", { style: { width: share(confidence) } })),
  );
}

const STATUS_TONES = {
  ok: "high",
  incomplete: "middle",
  invalid: "low",
  error: "failed",
  accepted: "person",
};

export const statusTone = (status) => STATUS_TONES[status] ?? "none";
export const badge = (status) => element("span.badge", { "data-tone": statusTone(status) }, status);
