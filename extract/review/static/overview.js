// The whole run at a glance: statuses, and for each field how often it is filled and how confident.

import { api } from "./api.js";
import { LEVELS, percent, statusTone, toneOf } from "./confidence.js";
import { byId, count, element, fill, plural, share } from "./dom.js";

/** `onFilter` gets the filters that list the documents behind what was clicked. */
export async function drawOverview(about, onFilter) {
  const { read, fields } = await api.overview();
  const legend = LEVELS.map(({ tone, name }) => element("span.key", { "data-tone": tone }, name));
  fill(
    byId("overview"),
    statuses(about, onFilter),
    element("div.section-head", {}, element("h2", {}, "Fields"), element("span", {}, "Confidence"), legend),
    element(
      "div.charts",
      {},
      fields.map((field) => chart(field, read, onFilter)),
    ),
  );
}

function statuses(about, onFilter) {
  const present = Object.entries(about.statuses).filter(([, documents]) => documents);
  const parts = present.map(([status, documents]) =>
    element("span", { "data-tone": statusTone(status), style: { flexGrow: documents } }),
  );
  const figure = (name, documents, tone, filters) =>
    element(
      "button.figure",
      { onclick: () => onFilter(filters) },
      element("strong", {}, count(documents)),
      element(tone ? "span.key" : "span", { "data-tone": tone }, name),
    );
  const figures = [
    figure(about.documents === 1 ? "document" : "documents", about.documents, null, {}),
    present.map(([status, documents]) => figure(status, documents, statusTone(status), { status })),
    figure("accepted", about.accepted, "person", { review: "accepted" }),
  ];
  return element("section.summary", {}, element("div.figures", {}, figures), element("div.stack", {}, parts));
}

function chart({ field, filled, empty, rejected, median, histogram }, read, onFilter) {
  const link = (text, value) => element("button.link", { onclick: () => onFilter({ field, value }) }, text);
  const line = (name, figure) =>
    element("p.reading", {}, element("span", {}, name), element("strong", {}, figure));
  const fraction = filled / Math.max(read, 1);
  return element(
    "section.chart",
    { "data-field": field },
    element("h3", { title: field }, link(element("bdi", {}, field), "")),
    line("Filled", percent(fraction)),
    element("span.bar", {}, element("span", { style: { width: share(fraction) } })),
    element(
      "p.counts",
      {},
      link(`${count(filled)} filled`, "filled"),
      empty > 0 && link(`${count(empty)} empty`, "empty"),
      rejected > 0 && link(`${count(rejected)} rejected`, "rejected"),
    ),
    line("Median confidence", median === null ? "–" : percent(median)),
    bars(histogram),
    element(
      "p.axis",
      {},
      ["0", "50", "100%"].map((tick) => element("span", {}, tick)),
    ),
  );
}

function bars(histogram) {
  const tallest = Math.max(...histogram, 1);
  const titles = histogram.map(
    (values, bin) => `${10 * bin} to ${10 * bin + 10}%: ${plural(values, "value")}`,
  );
  const columns = histogram.map((values, bin) => {
    const style = { height: values ? `max(3px, ${share(values / tallest)})` : "0" };
    return element(
      "span",
      { title: titles[bin], "data-tone": toneOf((bin + 0.5) / histogram.length) },
      element("span", { style }),
    );
  });
  return element("div.histogram", { role: "img", "aria-label": titles.join("; ") }, columns);
}
