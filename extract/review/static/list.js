// The list of documents. Only the entries in sight are fetched and drawn.

import { api } from "./api.js";
import { badge, meter } from "./confidence.js";
import { byId, element, fill, plural } from "./dom.js";

const ENTRY_HEIGHT = 56;
const BATCH = 100;
const TALLEST = 10_000_000; // browsers cannot scroll much further, so a longer list scrolls faster

export class DocumentList {
  #node = byId("list");
  #content = this.#node.appendChild(element("div.entries"));
  #batches = new Map(); // promises, by number
  #drawing = 0;
  #total = 0;
  #onChoose;
  #isEdited;
  filters = {};
  position = null;

  constructor({ onChoose, isEdited }) {
    this.#onChoose = onChoose;
    this.#isEdited = isEdited;
    this.#node.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#node);
    this.#node.addEventListener("mousedown", (event) => {
      const entry = event.target.closest(".entry");
      if (entry && event.button === 0) this.choose(Number(entry.dataset.position));
    });
    this.#node.addEventListener("keydown", (event) => {
      const page = Math.floor(this.#node.clientHeight / ENTRY_HEIGHT);
      const steps = {
        ArrowUp: -1,
        ArrowDown: 1,
        PageUp: -page,
        PageDown: page,
        Home: -Infinity,
        End: Infinity,
      };
      if (event.altKey || !(event.key in steps)) return;
      event.preventDefault();
      this.step(steps[event.key]);
    });
  }

  /** Fetch the entries anew. False if a later call has overtaken this one. */
  async load(filters = this.filters) {
    this.filters = filters;
    const batches = (this.#batches = new Map());
    const { total } = await this.#batch(0);
    if (batches !== this.#batches) return false;
    this.#total = total;
    this.#content.style.height = `${Math.min(total * ENTRY_HEIGHT, TALLEST)}px`;
    byId("list-count").textContent = plural(total, "document") + (total > 1 ? ", least confident first" : "");
    await this.draw();
    return true;
  }

  step(distance, options) {
    const position = Math.max(0, Math.min(this.#total - 1, (this.position ?? -1) + distance));
    if (this.#total && position !== this.position) this.choose(position, options);
  }

  async choose(position, options) {
    this.mark(position);
    const entry = await this.entry(position);
    if (position === this.position) await this.#onChoose(entry?.index ?? null, options);
  }

  /** Move the selection without opening anything. */
  mark(position) {
    this.position = position;
    if (position !== null) {
      const [top, bottom] = [
        position * ENTRY_HEIGHT,
        (position + 1) * ENTRY_HEIGHT - this.#node.clientHeight,
      ];
      if (this.#top > top || this.#top < bottom)
        this.#node.scrollTop = (this.#top > top ? top : bottom) / this.#speed;
    }
    this.draw();
  }

  async entry(position) {
    if (position >= this.#total) return undefined;
    return (await this.#batch(Math.floor(position / BATCH))).entries[position % BATCH];
  }

  async draw() {
    const drawing = ++this.#drawing;
    const first = Math.max(0, Math.floor(this.#top / ENTRY_HEIGHT) - 4);
    const length = Math.ceil(this.#node.clientHeight / ENTRY_HEIGHT) + 9;
    const entries = await Promise.all(Array.from({ length }, (_, step) => this.entry(first + step)));
    if (drawing !== this.#drawing) return;
    fill(
      this.#content,
      entries.map((entry, step) => entry && this.#entryNode(entry, first + step)),
    );
    this.#node.setAttribute("aria-activedescendant", `entry-${this.position}`);
  }

  get #speed() {
    const [full, inSight] = [this.#total * ENTRY_HEIGHT, this.#node.clientHeight];
    return full > TALLEST ? (full - inSight) / (TALLEST - inSight) : 1;
  }

  get #top() {
    return this.#node.scrollTop * this.#speed;
  }

  #batch(number) {
    const batches = this.#batches;
    if (!batches.has(number)) {
      const request = api.list(this.filters, number * BATCH, BATCH);
      request.catch(() => batches.delete(number));
      batches.set(number, request);
    }
    return batches.get(number);
  }

  #entryNode(entry, position) {
    const attributes = {
      id: `entry-${position}`,
      role: "option",
      "aria-selected": String(position === this.position),
      "aria-posinset": position + 1,
      "aria-setsize": this.#total,
      "data-position": position,
      style: {
        top: `${this.#node.scrollTop + position * ENTRY_HEIGHT - this.#top}px`,
        height: `${ENTRY_HEIGHT}px`,
      },
    };
    const detail = entry.field
      ? `${entry.field}: ${entry.text}`
      : this.filters.field
        ? "No value"
        : "No values";
    return element(
      "div.entry",
      attributes,
      element("bdi.entry-name", { title: entry.name, dir: "ltr" }, entry.name),
      element("bdi.entry-detail", { dir: "ltr" }, detail),
      element("span.entry-state", {}, this.#state(entry)),
    );
  }

  #state(entry) {
    if (this.#isEdited(entry.index)) return badge("unsaved");
    if (entry.accepted) return badge("accepted");
    const isRanked = entry.confidence !== null && (entry.status === "ok" || this.filters.field);
    return isRanked ? meter(entry.confidence) : badge(entry.status);
  }
}
