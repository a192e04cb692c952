// The document's pane: its notices, its two views, and the text that is selected in it.

import { byId, element, fill } from "./dom.js";
import { PageView } from "./page_view.js";
import { TextView } from "./text_view.js";
import { moved, skipSpaces, trimmed, wordAt } from "./words.js";

const ZOOMS = [0.6, 0.8, 1, 1.3, 1.7, 2.2];

export class Viewer {
  #paper = byId("paper");
  #views = {};
  #text = [];
  #highlights = [];
  #target = null; // the path of the field that a selection would fill
  #zoom = ZOOMS.indexOf(1);
  #onChoose;
  selection = null;

  constructor({ onChoose, onUse }) {
    this.#onChoose = onChoose;
    byId("offer-use").addEventListener("click", onUse);
    byId("views").addEventListener("change", () => this.#mount());
    byId("zoom-in").addEventListener("click", () => this.#zoomBy(1));
    byId("zoom-out").addEventListener("click", () => this.#zoomBy(-1));
    this.#paper.addEventListener("mousedown", ({ target, button }) => {
      if (button !== 0 || target === this.#paper) return; // that is the scroll bar, or the margin
      addEventListener("mouseup", () => this.#release(target.dataset.path), { once: true });
    });
    addEventListener("copy", (event) => {
      if (!this.selection || !this.hasFocus) return;
      event.clipboardData.setData("text/plain", this.#selectedText);
      event.preventDefault();
    });
  }

  get hasFocus() {
    return document.activeElement === this.#paper;
  }

  /** In place of a document. */
  say(message, title = "") {
    this.#reset({ name: title, source: "", notices: [], pages: [] });
    fill(this.#paper, element("p.placeholder", {}, message));
  }

  show(source) {
    this.#reset(source);
    if (!source.text?.trim()) {
      const cause = source.notices.length
        ? "The document cannot be shown."
        : (source.error ?? "This document has no text.");
      fill(this.#paper, element("p.placeholder", {}, cause));
      return;
    }
    this.#text = Array.from(source.text);
    this.#views.text = new TextView(this.#text);
    if (source.pages.length) this.#views.page = new PageView(source, this.#text, (span) => this.select(span));
    this.#mount();
  }

  /** Later highlights lie on top. */
  highlight(highlights, target) {
    this.#highlights = highlights;
    this.#target = target;
    this.#draw();
  }

  async reveal(span) {
    const mark = span && (await this.#view?.reveal(span));
    if (!mark?.isConnected) return;
    const [box, frame] = [mark.getBoundingClientRect(), this.#paper.getBoundingClientRect()];
    const isInSight = box.top > frame.top + 8 && box.bottom < frame.bottom - 72;
    mark.scrollIntoView({ block: isInSight ? "nearest" : "center", inline: "nearest" });
  }

  select(span) {
    this.selection = span && trimmed(this.#text, span);
    this.#draw();
  }

  /** Give the arrow keys a selection to move: this span, or else the word at `near`. */
  startPicking(span, near) {
    if (!this.#view) return;
    const at = skipSpaces(this.#text, near, 1) ?? skipSpaces(this.#text, 0, 1);
    this.#paper.focus();
    this.select(this.selection ?? span ?? wordAt(this.#text, at));
    this.reveal(this.selection);
  }

  moveSelection(key, extend) {
    this.select(moved(this.#text, this.selection, key, extend));
    this.reveal(this.selection);
  }

  switchView() {
    if (this.#views.page) byId("views").querySelector("input:not(:checked)").click();
  }

  get #view() {
    return this.#views[byId("views").querySelector(":checked").value] ?? this.#views.text;
  }

  get #selectedText() {
    return this.#text.slice(...this.selection).join("");
  }

  #reset({ name, source, notices, pages }) {
    [this.#views, this.#text, this.#highlights, this.selection] = [{}, [], [], null];
    byId("document-name").textContent = name;
    byId("document-source").textContent = byId("document-source").title = source ?? "";
    byId("views").hidden = !pages.length;
    byId("zoom").hidden = byId("offer").hidden = true;
    fill(
      byId("notices"),
      notices.map((notice) => element("p.notice", { role: "alert" }, notice)),
    );
  }

  #mount() {
    fill(this.#paper, this.#view.node).scrollTo(0, 0);
    byId("zoom").hidden = this.#view !== this.#views.page;
    this.#draw();
    this.reveal(this.selection ?? this.#highlights.find(({ isActive }) => isActive)?.span);
  }

  #draw() {
    const selected = this.selection ? [{ span: this.selection, tone: "person", isSelection: true }] : [];
    this.#view?.draw([...this.#highlights, ...selected]);
    byId("offer").hidden = !this.selection || !this.#target;
    byId("offer-text").textContent = this.selection ? this.#selectedText.slice(0, 200) : "";
    byId("offer-field").textContent = this.#target;
  }

  #release(clickedPath) {
    const span = this.#view?.takeSelection();
    this.select(span ?? null);
    if (!span && clickedPath) this.#onChoose(clickedPath);
  }

  #zoomBy(step) {
    this.#zoom = Math.max(0, Math.min(ZOOMS.length - 1, this.#zoom + step));
    this.#paper.style.setProperty("--zoom", ZOOMS[this.#zoom]);
    this.reveal(this.#highlights.find(({ isActive }) => isActive)?.span);
  }
}
