// Draws a draft as a form.

import { cellTone, meter } from "./confidence.js";
import { controlFor } from "./controls.js";
import { byId, element, fill } from "./dom.js";
import { childrenOf } from "./draft.js";

const MISSING = "The schema requires a value.";
const [CARD_EDGE, ROW_EDGE] = [11, 24]; // as in record.css

export class RecordForm {
  #node = byId("record");
  #cells = new Map(); // by path
  #lists = new Map();
  #actions;

  /** `actions` has onSet, onActivate, onAddRow and onRemoveRow. */
  constructor(actions) {
    this.#actions = actions;
    // Leaving an input can add a note and move the rest, so the focus waits until the click has landed.
    const isButton = ({ target }) => target.matches("button, [type=radio]");
    this.#node.addEventListener("mousedown", (event) => isButton(event) && event.preventDefault());
    this.#node.addEventListener("click", (event) => isButton(event) && event.target.focus(), {
      capture: true,
    });
  }

  draw(draft, { isLocked = false } = {}) {
    this.#cells = new Map();
    this.#lists = new Map();
    if (draft) this.#node.style.setProperty("--names", `${nameWidth(draft.schema)}px`);
    const fields = draft && childrenOf(draft.root).map((place) => this.#field(place));
    fill(this.#node, element("fieldset", { disabled: isLocked }, fields));
  }

  update({ active, isAccepted, problems, missing }) {
    for (const [path, { place, control, node, state, note }] of this.#cells) {
      const cell = place.form;
      const isMissing = missing.includes(path) && cell.value === null;
      const fault = cell.error ?? problems[path] ?? rejection(cell) ?? (isMissing ? MISSING : null);
      control.show(cell.value);
      node.dataset.tone = fault ? "low" : cellTone(cell);
      node.classList.toggle("active", path === active);
      node.classList.toggle("faulty", Boolean(fault));
      node.classList.toggle("null", cell.value === null);
      fill(state, !fault && stateOf(place, isAccepted));
      note.textContent =
        fault ?? cell.remark ?? (isCorrected(cell) && cell.was !== null ? `was ${cell.was}` : "");
    }
    for (const [path, { note }] of this.#lists) {
      note.textContent = problems[path] ?? (missing.includes(path) ? MISSING : "");
    }
  }

  control(path) {
    return this.#cells.get(path)?.control;
  }

  /** A cell's input, or a list's button. */
  focus(path) {
    (this.control(path) ?? this.#lists.get(path)?.add)?.focus();
  }

  reveal(path) {
    this.#cells.get(path)?.node.scrollIntoView({ block: "nearest" });
  }

  /** Move the focus through the values and the lists' buttons. */
  step(from, distance) {
    const stops = [...this.#node.querySelectorAll(".cell:not(.constant), .add-row")];
    const focused = stops.findIndex((stop) => stop.contains(document.activeElement));
    const at = focused >= 0 ? focused : stops.findIndex((stop) => stop.dataset.path === from);
    this.focus((stops[at + distance] ?? stops[at])?.dataset.path);
  }

  #field(place) {
    if (place.node.kind === "list") return this.#list(place);
    if (place.node.kind !== "object") return this.#cell(place, place.node.name);
    const fields = childrenOf(place).map((child) => this.#field(child));
    return element("section.group", {}, heading(place), element("div.card", {}, fields));
  }

  #list(place) {
    const noun = place.node.item.kind === "object" ? "row" : "value";
    const attributes = { "data-path": place.path, "aria-label": `Add a ${noun} to ${place.path}` };
    const add = element(
      "button.add-row",
      { ...attributes, onclick: () => this.#actions.onAddRow(place) },
      `+ Add ${noun}`,
    );
    const note = element("p.note");
    this.#lists.set(place.path, { add, note });
    const rows = childrenOf(place).map((child) => this.#row(child));
    return element("section.group.faulty", {}, heading(place, place.form.length), rows, note, add);
  }

  #row(place) {
    const number = String(place.row.index + 1);
    const remove = iconButton(`Remove ${place.path}`, () => this.#actions.onRemoveRow(place.row));
    if (place.node.kind !== "object") return this.#cell(place, number, remove);
    const fields = childrenOf(place).map((child) => this.#field(child));
    return element(
      "div.card.row",
      {},
      element("div.row-edge", {}, element("span", {}, number), remove),
      element("div", {}, fields),
    );
  }

  #cell(place, name, remove) {
    const { node: field, path } = place;
    const set = (value) => this.#actions.onSet(place, value);
    const control = controlFor(field, path, set);
    const [state, note] = [element("span.state"), element("p.note", { dir: "auto" })];
    const clear = field.kind !== "const" && iconButton(`Set ${path} to null`, () => set(null), -1);
    const node = element(
      field.kind === "const" ? "div.cell.constant" : "div.cell",
      { "data-path": path, onfocusin: () => this.#actions.onActivate(path) },
      element("bdi.name", { title: hint(field), onclick: () => control.focus() }, breakable(name)),
      element("div.value", {}, control.node, remove ?? clear),
      state,
      note,
    );
    node.classList.toggle("item", Boolean(remove));
    this.#cells.set(path, { place, control, node, state, note });
    return node;
  }
}

const isCorrected = (cell) => "was" in cell && cell.was !== cell.value;
const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, element("wbr")]);
const hint = (field) => [field.name, field.description, field.kind].filter(Boolean).join("\n");

/** Why the run left a value out, without the advice for the schema's author. */
function rejection({ problem, printed }) {
  const cause = problem?.split("; ")[0];
  return cause && printed && !cause.includes(printed.slice(0, 20)) ? `“${printed}”: ${cause}` : cause;
}

/** Room for the longest name, in pixels. */
function nameWidth(field, indent = 0) {
  if (field.kind === "list") return nameWidth(field.item, indent + ROW_EDGE);
  if (field.kind !== "object") return indent + 6.6 * field.name.length;
  return Math.max(
    ...field.fields.map((child) =>
      nameWidth(child, child.fields || child.item ? indent + CARD_EDGE : indent),
    ),
  );
}

function heading({ node }, length) {
  const size = length !== undefined && element("span.size", {}, String(length));
  return element("h3", { title: hint(node) }, element("bdi", {}, node.name), size);
}

function iconButton(label, onclick, tabindex) {
  return element("button.icon-button", { "aria-label": label, title: label, tabindex, onclick }, "×");
}

function stateOf({ node, form: cell }, isAccepted) {
  if (cell.confidence != null) return meter(cell.confidence);
  if (isCorrected(cell) || ("was" in cell && !isAccepted)) return element("span.by-person", {}, "edited");
  if (isAccepted) return cell.value !== null && element("span.by-person", { title: "Accepted" }, "✓");
  return cell.value === null && !node.optional && element("span.absent", {}, "missing");
}
