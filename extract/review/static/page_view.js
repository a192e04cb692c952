// The document as pictures of its pages, with the same highlights as the text.

import { api } from "./api.js";
import { element, fill, share } from "./dom.js";
import { GRID, PageGeometry } from "./geometry.js";
import { markFor } from "./text_view.js";
import { tokenAt, wordAt } from "./words.js";

const DRAG_PIXELS = 4;

export class PageView {
  #index;
  #text;
  #pages;
  #highlights = [];
  #selected = null;
  #onDrag;

  constructor({ index, pages }, text, onDrag) {
    this.#index = index;
    this.#text = text;
    this.#onDrag = onDrag;
    this.#pages = pages.map(({ start, width, height }, number) => {
      const page = { number, start, aspect: width / height, overlay: element("div.overlay") };
      const picture = element("img", {
        loading: "lazy",
        src: api.picture(index, number),
        alt: `Page ${number + 1}`,
        draggable: "false",
        onload: () => this.#locate(page),
        onerror: () => page.node.classList.add("failed"),
      });
      const attributes = {
        style: { aspectRatio: page.aspect },
        onmousedown: (event) => this.#press(page, event),
      };
      page.node = element("div.page", attributes, picture, page.overlay);
      return page;
    });
    this.node = element(
      "div.pages",
      {},
      this.#pages.map((page) => page.node),
    );
  }

  draw(highlights) {
    this.#highlights = highlights;
    for (const page of this.#pages) if (page.geometry) this.#drawPage(page);
  }

  async reveal([start]) {
    const page = this.#pages.findLast((candidate) => candidate.start <= start);
    await this.#locate(page);
    return [...page.overlay.children].findLast(
      (mark) => Number(mark.dataset.start) === start && mark.dataset.first,
    );
  }

  takeSelection() {
    const span = this.#selected;
    this.#selected = null;
    return span;
  }

  #locate(page) {
    return (page.located ??= api.boxes(this.#index, page.number).then((boxes) => {
      page.geometry = new PageGeometry(boxes, page.start, page.aspect);
      this.#drawPage(page);
    }));
  }

  #drawPage({ geometry, overlay }) {
    // Of those on the same text only the top one is drawn, or their colours would mix.
    const distinct = new Map(this.#highlights.map((highlight) => [String(highlight.span), highlight]));
    const marks = [...distinct.values()].map((highlight) =>
      geometry.rectangles(highlight.span).map((edges, number) => {
        const [left, top, right, bottom] = edges.map((edge) => edge / GRID);
        const style = {
          left: share(left),
          top: share(top),
          width: share(right - left),
          height: share(bottom - top),
        };
        return markFor(highlight, {
          style,
          "data-start": highlight.span[0],
          "data-first": number === 0 && "true",
        });
      }),
    );
    fill(overlay, marks);
  }

  /** A click takes a word, and a drag everything from one character to another. */
  #press(page, down) {
    const offsetAt = ({ clientX, clientY }, reach) => {
      const { left, top, width, height } = page.node.getBoundingClientRect();
      return page.geometry.nearest(
        (GRID * (clientX - left)) / width,
        (GRID * (clientY - top)) / height,
        reach,
      );
    };
    if (down.button !== 0 || !page.geometry) return;
    const [clicked, anchor] = [offsetAt(down, 0.3), offsetAt(down, 2)];
    const isOnValue = down.target.matches("mark[data-path]");
    this.#selected = clicked === null || isOnValue ? null : wordAt(this.#text, clicked);
    if (anchor === null) return;
    const drag = (move) => {
      if (Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < DRAG_PIXELS) return;
      const ends = [anchor, offsetAt(move, Infinity)];
      this.#selected = [tokenAt(this.#text, Math.min(...ends))[0], tokenAt(this.#text, Math.max(...ends))[1]];
      this.#onDrag(this.#selected);
    };
    addEventListener("mousemove", drag);
    addEventListener("mouseup", () => removeEventListener("mousemove", drag), { once: true });
  }
}
