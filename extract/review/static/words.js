// Moves a selection through a document. Text is an array of code points, as the server's offsets count them.

const SPACE = /\s/u;
const LETTER = /[\p{L}\p{N}\p{M}]/u;
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u;

const isSpace = (character) => character !== undefined && SPACE.test(character);
const isInWord = (character) =>
  character !== undefined && !SPACE.test(character) && !UNSPACED.test(character);
const isLetter = (character) => isInWord(character) && LETTER.test(character);

function run(text, at, belongs) {
  let [start, end] = [at, at + 1];
  if (!belongs(text[at])) return [start, end];
  while (belongs(text[start - 1])) start--;
  while (belongs(text[end])) end++;
  return [start, end];
}

/** From space to space. */
export const wordAt = (text, at) => run(text, at, isInWord);

/** Letters and digits, or one other sign. */
export const tokenAt = (text, at) => run(text, at, isLetter);

export function trimmed(text, [start, end]) {
  while (start < end && isSpace(text[start])) start++;
  while (start < end && isSpace(text[end - 1])) end--;
  return start < end ? [start, end] : null;
}

/** The first offset from `at` on, in this direction, that is not a space; null at the text's end. */
export function skipSpaces(text, at, direction) {
  while (isSpace(text[at])) at += direction;
  return at in text ? at : null;
}

function inNextLine(text, at, direction) {
  const lineStart = (offset) => (offset ? text.lastIndexOf("\n", offset - 1) + 1 : 0);
  const edge = direction < 0 ? lineStart(at) - 1 : text.indexOf("\n", at);
  const inside = edge < 0 ? null : skipSpaces(text, edge, direction);
  if (inside === null) return null;
  const end = text.indexOf("\n", inside);
  const column = Math.min(lineStart(inside) + at - lineStart(at), (end < 0 ? text.length : end) - 1);
  return skipSpaces(text, Math.max(column, skipSpaces(text, lineStart(inside), 1)), -1);
}

/** The selection after an arrow key. With `extend` its end moves, by tokens, so that signs can be left out. */
export function moved(text, span, key, extend) {
  const [start, end] = span;
  const direction = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const isVertical = key === "ArrowUp" || key === "ArrowDown";
  if (!extend) {
    const beside = direction < 0 ? start - 1 : end;
    const at = isVertical ? inNextLine(text, start, direction) : skipSpaces(text, beside, direction);
    if (at === null) return span;
    const word = wordAt(text, at);
    return key === "ArrowRight" ? [at, word[1]] : key === "ArrowLeft" ? [word[0], at + 1] : word;
  }
  const beside = direction < 0 ? tokenAt(text, end - 1)[0] - 1 : end;
  const at = isVertical ? inNextLine(text, end - 1, direction) : skipSpaces(text, beside, direction);
  return at === null || at < start ? span : [start, tokenAt(text, at)[1]];
}
