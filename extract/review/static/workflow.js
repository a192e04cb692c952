// Goes through the documents: opens one, accepts it, and finds the next.

import { api } from "./api.js";
import { byId, count, plural, share } from "./dom.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { DocumentList } from "./list.js";
import { toast } from "./toast.js";

const SLOW_MILLISECONDS = 400;

export class Workflow {
  #about;
  #drafts = new Map(); // by document; one with unsaved edits waits here for the person's return
  #opening = 0;
  #isBusy = false; // saving or opening, so that a second keystroke cannot accept a document unseen

  editor = new Editor((faults) => this.#drawFoot(faults));
  list = new DocumentList({
    onChoose: (index, options) => this.#open(index, options),
    isEdited: (index) => Boolean(this.#drafts.get(index)?.isEdited),
  });

  constructor(about) {
    this.#about = about;
    this.#drawProgress(about.accepted);
    byId("accept").addEventListener("click", () => this.accept());
    byId("withdraw").addEventListener("click", () => this.#withdraw());
    addEventListener("beforeunload", (event) => {
      const isEdited = [...this.#drafts.values()].some((draft) => draft.isEdited);
      if (isEdited || this.editor.activeControl?.isDirty) event.preventDefault();
    });
  }

  /** Opens the document with this index if the list has it, and else the first that is left to review. */
  async show(filters, { index, focus } = {}) {
    if (!(await this.list.load(filters))) return;
    const found = index === undefined ? null : (await api.find(filters, index)).position;
    const position = found ?? (await api.nextOpen(filters, 0)).position ?? 0;
    if (filters === this.list.filters) await this.list.choose(position, { focus });
  }

  async accept() {
    const { editor, list } = this;
    if (this.#isBusy || !editor.isEditable) return;
    const { source, draft } = editor;
    this.#isBusy = true;
    try {
      await editor.settle();
      const sent = draft.content;
      const answer = await api.accept(source.index, draft.form, editor.confirmsIncomplete);
      if (!answer.saved) return editor.source === source ? editor.showFaults(answer) : undefined;
      draft.markSaved(sent);
      this.#drawProgress(answer.accepted);
      await list.load();
      const { position } = await api.nextOpen(list.filters, list.position ?? 0);
      toast(`Saved ${source.name}${position === null ? ". Nothing in this list is left to review." : ""}`);
      if (editor.source !== source) return; // the person has moved on by themselves
      if (position === null) await this.#reopen(source.index);
      else await list.choose(position, { focus: true });
    } finally {
      this.#isBusy = false;
    }
  }

  async #withdraw() {
    const { index, name } = this.editor.source;
    this.#drawProgress((await api.withdraw(index)).accepted);
    this.#drafts.get(index)?.markSaved(null); // the corrections stay in the page, as unsaved ones
    toast(`Removed ${name} from the labels`);
    await this.list.load();
    await this.#reopen(index);
  }

  async #reopen(index) {
    this.list.mark((await api.find(this.list.filters, index)).position);
    await this.#open(index, { focus: true });
  }

  async #open(index, { focus = false } = {}) {
    const { editor, list } = this;
    const opening = ++this.#opening;
    this.#isBusy = false;
    if (index === null)
      return editor.close(
        this.#about.documents ? "No document matches these filters." : "The output has no rows.",
      );
    this.#isBusy = true;
    const slow = setTimeout(
      () => opening === this.#opening && editor.close("Reading the document…"),
      SLOW_MILLISECONDS,
    );
    try {
      const source = await api.document(index);
      if (opening !== this.#opening) return;
      editor.activeControl?.flush();
      for (const [other, draft] of this.#drafts) if (!draft.isEdited) this.#drafts.delete(other);
      if (!this.#drafts.has(index))
        this.#drafts.set(index, new Draft(this.#about.schema, source.extracted, source.accepted));
      editor.open(source, this.#drafts.get(index), list.filters.field);
      history.replaceState(null, "", `#${index}`);
      if (focus) editor.focus();
      if (source.pages.length) this.#readAhead();
    } catch (failure) {
      if (opening === this.#opening) editor.close(failure.message);
    } finally {
      clearTimeout(slow);
      if (opening === this.#opening) this.#isBusy = false;
    }
  }

  /** A scan takes seconds to read, and the server remembers the last few. */
  async #readAhead() {
    const next = await this.list.entry((this.list.position ?? 0) + 1);
    if (next) await api.document(next.index).catch(() => {});
  }

  #drawProgress(accepted) {
    const { documents, labels } = this.#about;
    this.#about.accepted = accepted;
    byId("progress").title = `Saved to ${labels}`;
    byId("progress-text").textContent = `${count(accepted)} of ${count(documents)} accepted`;
    byId("progress-bar").style.width = share(accepted / Math.max(documents, 1));
  }

  #drawFoot({ problems, missing }) {
    const { source, isEditable, confirmsIncomplete } = this.editor;
    const faulty = Object.keys(problems).length;
    byId("accept").disabled = !isEditable;
    byId("withdraw").hidden = !source?.accepted;
    byId("accept-text").textContent = confirmsIncomplete
      ? "Accept as incomplete"
      : source?.accepted
        ? "Save"
        : "Accept";
    byId("verdict").textContent = faulty
      ? `${plural(faulty, "value")} ${faulty === 1 ? "does" : "do"} not fit the schema.`
      : missing.length
        ? `Not saved: ${plural(missing.length, "required value")} missing. If the document has none, accept again.`
        : "";
    this.list.draw();
  }
}
