// The document as text, with its highlights. A highlight is { span, path, tone, isActive, isSelection }.

import { element, fill } from "./dom.js";

const BLOCK = 4000; // characters; only the blocks whose highlights change are drawn again
const MANY_BLOCKS = 20;
const HAS_COLUMNS = /\t|\S {3,}\S/;

export class TextView {
  #text;
  #blocks = [];

  constructor(text) {
    this.#text = text;
    for (let start = 0; start < text.length;) {
      const lineEnd = text.slice(start + BLOCK, start + 5 * BLOCK).indexOf("\n");
      const end = Math.min(text.length, start + (lineEnd < 0 ? 5 * BLOCK : BLOCK + lineEnd + 1));
      this.#blocks.push({ start, end, node: element("div"), drawn: null });
      start = end;
    }
    this.node = element(
      "div.sheet",
      {},
      this.#blocks.map((block) => block.node),
    );
    this.node.classList.toggle("columns", HAS_COLUMNS.test(text.slice(0, 5 * BLOCK).join("")));
    this.node.classList.toggle("long", this.#blocks.length > MANY_BLOCKS);
  }

  draw(highlights) {
    for (const block of this.#blocks) {
      const own = highlights.filter(({ span }) => span[0] < block.end && span[1] > block.start);
      const signature = JSON.stringify(own);
      if (signature !== block.drawn) fill(block.node, this.#pieces(block, own));
      block.drawn = signature;
    }
  }

  reveal([start]) {
    const block = this.#blocks.find(({ end }) => start < end);
    return [...(block?.node.children ?? [])].findLast((piece) => Number(piece.dataset.start) <= start);
  }

  /** Takes over what the mouse has selected, as a span; null if there is nothing. */
  takeSelection() {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(this.node)) return null;
    const range = selection.getRangeAt(0);
    const span = [
      this.#offset(range.startContainer, range.startOffset),
      this.#offset(range.endContainer, range.endOffset),
    ];
    selection.removeAllRanges();
    return span;
  }

  #offset(container, offset) {
    if (container instanceof Text && this.node.contains(container)) {
      // The browser counts UTF-16 units.
      return Number(container.parentNode.dataset.start) + Array.from(container.data.slice(0, offset)).length;
    }
    const point = new Range();
    point.setStart(container, offset);
    const after = [...this.node.querySelectorAll("[data-start]")].find(
      (piece) => point.comparePoint(piece, 0) >= 0,
    );
    return after ? Number(after.dataset.start) : this.#text.length;
  }

  #pieces({ start, end }, highlights) {
    const inner = highlights.flatMap(({ span }) => span).filter((edge) => edge > start && edge < end);
    const edges = [...new Set([start, ...inner, end])].sort((a, b) => a - b);
    return edges.slice(0, -1).map((from, index) => {
      const content = this.#text.slice(from, edges[index + 1]).join("");
      const top = highlights.findLast(({ span }) => span[0] <= from && from < span[1]);
      return top
        ? markFor(top, { "data-start": from }, content)
        : element("span", { "data-start": from }, content);
    });
  }
}

export function markFor({ path, tone, isActive, isSelection }, attributes, content) {
  const mark = element("mark", { ...attributes, "data-path": path, "data-tone": tone, title: path }, content);
  mark.classList.toggle("active", Boolean(isActive));
  mark.classList.toggle("selection", Boolean(isSelection));
  return mark;
}
