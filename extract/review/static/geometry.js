// A page's character boxes: four numbers each (left, top, right, bottom), from 0 to GRID.

export const GRID = 10_000;

export class PageGeometry {
  #boxes;
  #start;
  #aspect;

  /** `start` is the offset of the page's first character; `aspect` is its width over its height. */
  constructor(boxes, start, aspect) {
    this.#boxes = boxes;
    this.#start = start;
    this.#aspect = aspect;
  }

  /** One rectangle for each stretch of the span that is printed in one go. */
  rectangles([start, end]) {
    const rectangles = [];
    for (const [, box] of this.#characters(start, end)) {
      const last = rectangles.at(-1);
      if (last && this.#continues(last, box)) {
        box.forEach((edge, side) => (last[side] = (side < 2 ? Math.min : Math.max)(last[side], edge)));
      } else rectangles.push(box);
    }
    return rectangles;
  }

  /** The offset of the nearest character, if it is within `reach` times its own height. */
  nearest(x, y, reach) {
    let best = { offset: null, distance: Infinity };
    for (const [offset, [left, top, right, bottom]] of this.#characters(0, Infinity)) {
      const [across, down] = [
        Math.max(left - x, x - right, 0) * this.#aspect,
        Math.max(top - y, y - bottom, 0),
      ];
      // Boxes of neighbouring lines may overlap, and then the nearer middle wins.
      const distance = across + 8 * down + Math.abs(y - (top + bottom) / 2) / 100;
      if (distance < best.distance && Math.max(across, down) <= reach * (bottom - top))
        best = { offset, distance };
    }
    return best.offset;
  }

  *#characters(start, end) {
    const last = Math.min(end - this.#start, this.#boxes.length / 4);
    for (let index = Math.max(start - this.#start, 0); index < last; index++) {
      const box = this.#boxes.slice(4 * index, 4 * index + 4);
      if (box[3] > box[1]) yield [this.#start + index, box];
    }
  }

  #continues(a, b) {
    const height = Math.min(a[3] - a[1], b[3] - b[1]);
    const overlap = Math.min(a[3], b[3]) - Math.max(a[1], b[1]);
    const gap = Math.max(b[0] - a[2], a[0] - b[2]) * this.#aspect;
    return overlap > height / 2 && gap < 1.5 * height;
  }
}
