// Starts the page, and switches between its two views.

import { api } from "./api.js";
import { byId } from "./dom.js";
import { Filters } from "./filters.js";
import { listenToKeys } from "./keys.js";
import { drawOverview } from "./overview.js";
import { toast } from "./toast.js";
import { Workflow } from "./workflow.js";

function switchTo(chosen) {
  for (const view of ["review", "overview"]) {
    byId(view).hidden = view !== chosen;
    byId(`show-${view}`).setAttribute("aria-pressed", view === chosen);
  }
}

async function start() {
  const about = await api.start();
  document.title = `${about.name} · unmask review`;
  byId("output-name").textContent = about.name;
  byId("labels-path").textContent = about.labels;

  const workflow = new Workflow(about);
  const filters = new Filters(about, () => workflow.show(filters.values));
  listenToKeys(workflow, filters);
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("show-review").addEventListener("click", () => switchTo("review"));
  byId("show-overview").addEventListener("click", () => {
    switchTo("overview");
    drawOverview(about, (values) => {
      switchTo("review");
      filters.show(values);
    });
  });
  await workflow.show(filters.values, { index: location.hash.match(/^#(\d{1,12})$/)?.[1], focus: true });
}

addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, { isFailure: true }));
start();
