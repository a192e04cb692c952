// One document under correction: keeps its draft, its form and its highlights in step.

import { api } from "./api.js";
import { badge, cellTone } from "./confidence.js";
import { byId, fill } from "./dom.js";
import { cellsOf } from "./draft.js";
import { RecordForm } from "./record.js";
import { Viewer } from "./viewer.js";

const NO_FAULTS = { problems: {}, missing: [] };
const isPrinted = ({ node }) => node.kind !== "choice" && node.kind !== "const";
const length = ({ span }) => span[1] - span[0];

export class Editor {
  #reads = new Set(); // answers that the server still owes
  #faults = NO_FAULTS; // from the last try to accept
  #onChange;
  source = null;
  draft = null;
  active = null; // a cell's path

  viewer = new Viewer({ onChoose: (path) => this.form.focus(path), onUse: () => this.useSelection() });
  form = new RecordForm({
    onSet: (place, text) => this.#type(place, text),
    onActivate: (path) => this.#activate(path),
    onAddRow: (list) => this.#addRow(list),
    onRemoveRow: (row) => this.#removeRow(row),
  });

  constructor(onChange) {
    this.#onChange = onChange;
    byId("undo").addEventListener("click", () => this.undo());
    byId("record").addEventListener("input", () => this.viewer.select(null));
  }

  get isEditable() {
    return Boolean(this.source?.text?.trim());
  }

  get activeControl() {
    return this.form.control(this.active);
  }

  /** Whether the next try to accept goes through without the required values. */
  get confirmsIncomplete() {
    return this.#faults.missing.length > 0 && !Object.keys(this.#faults.problems).length;
  }

  close(message, title) {
    this.activeControl?.flush();
    this.source = this.draft = this.active = null;
    this.viewer.say(message, title);
    this.#redraw();
  }

  /** Starts at the least sure value, of `field` if one is given. */
  open(source, draft, field) {
    this.activeControl?.flush();
    [this.source, this.draft] = [source, draft];
    const doubt = ({ node, form }) =>
      form.problem ? -2 : form.value === null && !node.optional ? -1 : (form.confidence ?? 2);
    const cells = draft.cells.filter(({ node }) => node.kind !== "const").sort((a, b) => doubt(a) - doubt(b));
    const first = cells.find(({ path }) => path.replace(/\[\d+\]/g, "[]") === field) ?? cells[0];
    this.active = this.isEditable ? (first?.path ?? null) : null;
    this.viewer.show(source);
    this.#redraw();
    byId("record").scrollTo(0, 0);
    this.form.reveal(this.active);
    this.viewer.reveal(this.#place?.form.span);
  }

  focus() {
    this.form.focus(this.active);
  }

  pick() {
    if (!this.#place || !isPrinted(this.#place)) return;
    this.activeControl.flush();
    this.viewer.startPicking(this.#place.form.span, this.#near(this.#place));
  }

  useSelection() {
    const [place, span, draft] = [this.#place, this.viewer.selection, this.draft];
    if (!place || !span || !isPrinted(place)) return;
    this.viewer.select(null);
    this.focus();
    this.#read({ path: place.path, span }, (answer) => {
      // An ambiguous value keeps its place, for the person to settle; any other misfit changes nothing.
      if (!answer.problem) draft.set(place.form, answer);
      else if (answer.span) draft.set(place.form, { value: null, span: answer.span, error: answer.problem });
      else this.#faults = { problems: { [place.path]: answer.problem }, missing: [] };
    });
  }

  addRowBelow() {
    this.activeControl?.flush();
    const row = this.#place?.row;
    if (row) this.#addRow(row.list, row.index + 1);
  }

  removeActiveRow() {
    if (this.#place?.row) this.#removeRow(this.#place.row);
  }

  undo() {
    if (!this.draft?.canUndo) return;
    this.draft.undo();
    this.#redraw();
    this.focus();
  }

  /** Wait until all that was typed or selected is in the draft. */
  async settle() {
    this.activeControl?.flush();
    await Promise.allSettled(this.#reads);
    if (this.draft?.dropBlankRows()) this.#redraw(this.#faults);
  }

  showFaults(faults) {
    this.#faults = faults;
    this.update();
    this.form.focus([...Object.keys(faults.problems), ...faults.missing][0]);
  }

  update() {
    const isAccepted = Boolean(this.source?.accepted);
    const highlights = (this.draft?.cells ?? [])
      .filter(({ form }) => form.span)
      .map(({ path, form }) => ({
        path,
        span: form.span,
        tone: cellTone(form),
        isActive: path === this.active,
      }))
      .sort((a, b) => a.isActive - b.isActive || length(b) - length(a));
    this.viewer.highlight(highlights, this.#place && isPrinted(this.#place) ? this.active : null);
    this.form.update({ active: this.active, isAccepted, ...this.#faults });
    fill(byId("record-status"), this.source && badge(isAccepted ? "accepted" : this.source.status));
    byId("record-status").title = (!isAccepted && this.source?.error) || "";
    byId("undo").disabled = !this.draft?.canUndo;
    this.#onChange(this.#faults);
  }

  get #place() {
    return this.draft?.cells.find(({ path }) => path === this.active);
  }

  #redraw(faults = NO_FAULTS) {
    this.#faults = faults;
    this.form.draw(this.draft, { isLocked: !this.isEditable });
    if (this.active && !this.#place) this.active = this.draft.cells.at(-1)?.path ?? null;
    this.update();
  }

  #activate(path) {
    if (path === this.active) return;
    this.active = path;
    this.update();
    if (!this.viewer.selection) this.viewer.reveal(this.#place?.form.span);
  }

  #type(place, text) {
    const { form: cell, path } = place;
    if (text === cell.value && !cell.error && !cell.problem) return;
    const input = { path, text, span: cell.span, near: this.#near(place) };
    this.#faults = NO_FAULTS;
    this.draft.set(cell, { value: text, span: null });
    this.update();
    if (text === null || !isPrinted(place)) return;
    this.#read(input, ({ problem, ...read }) => {
      if (cell.value === text) Object.assign(cell, problem ? { error: problem } : read);
    });
  }

  #read(input, apply) {
    const read = api.read(this.source.index, input).then((answer) => {
      this.#faults = NO_FAULTS;
      apply(answer);
      this.update();
    });
    this.#reads.add(read);
    read.finally(() => this.#reads.delete(read));
  }

  /** Where to look for a value first: by the rest of its row, at its old place, or after the value above. */
  #near({ form, row, path }) {
    const siblings = row
      ? cellsOf(row.list.node.item, row.list.form[row.index]).map((cell) => cell.form)
      : [];
    const cells = this.draft.cells;
    const above = cells
      .slice(
        0,
        cells.findIndex((cell) => cell.path === path),
      )
      .map((cell) => cell.form);
    const guides = [...siblings.filter((cell) => cell !== form), form, ...above.reverse()];
    return guides.find(({ span }) => span)?.span[0] ?? 0;
  }

  #addRow(list, index) {
    this.#focusWithin(this.draft.addRow(list, index), list);
  }

  #removeRow({ list, index }) {
    this.activeControl?.flush();
    this.draft.removeRow({ list, index });
    this.#focusWithin(`${list.path}[${Math.min(index, list.form.length - 1)}]`, list);
  }

  #focusWithin(rowPath, list) {
    this.#redraw();
    const first = this.draft.cells.find(
      ({ path, node }) => path.startsWith(rowPath) && node.kind !== "const",
    );
    this.form.focus(first?.path ?? list.path);
  }
}
