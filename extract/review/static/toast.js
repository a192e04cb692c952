// A passing message at the foot of the page.

import { byId } from "./dom.js";

let timer;

export function toast(message, { isFailure = false } = {}) {
  const node = byId("toast");
  node.textContent = message;
  node.className = isFailure ? "toast shown failure" : "toast shown";
  clearTimeout(timer);
  timer = setTimeout(() => node.classList.remove("shown"), isFailure ? 9000 : 2500);
}
