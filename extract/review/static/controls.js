// The input for one value. Each has `node`, `show(value)`, `focus()`, `flush()` and `isDirty`.

import { element } from "./dom.js";

const FEW_OPTIONS = 5;
const SHORT_OPTIONS = 26; // characters in all
let groups = 0;

export function controlFor(field, label, onSet) {
  if (field.kind === "const") return fixed(field);
  if (field.kind !== "choice") return text(label, onSet);
  const fitsInLine = field.options.length <= FEW_OPTIONS && field.options.join("").length <= SHORT_OPTIONS;
  const control = (fitsInLine ? segments : menu)(field.options, label, onSet);
  control.node.addEventListener("keydown", (event) => {
    if (["Delete", "Backspace"].includes(event.key) && !event.altKey) onSet(null);
  });
  return { ...control, flush() {}, isDirty: false };
}

function fixed(field) {
  return {
    node: element("span.fixed", {}, field.options[0]),
    show() {},
    focus() {},
    flush() {},
    isDirty: false,
  };
}

function text(label, onSet) {
  const input = element("textarea", {
    rows: 1,
    dir: "auto",
    spellcheck: "false",
    placeholder: "null",
    "aria-label": label,
  });
  const node = element("div.growing", {}, input); // the style sheet sizes it by a hidden copy of the text
  let shown = "";
  const write = (value) => {
    if (input.value !== value) input.value = value;
    node.dataset.text = shown = input.value;
  };
  const control = {
    node,
    get isDirty() {
      return input.value !== shown;
    },
    show(value) {
      if (!control.isDirty) write(value ?? "");
    },
    focus() {
      input.focus();
      input.select();
    },
    flush() {
      if (!control.isDirty) return;
      write(input.value);
      onSet(shown.trim() || null);
    },
  };
  input.addEventListener("input", () => (node.dataset.text = input.value));
  input.addEventListener("blur", control.flush);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    write(shown);
    input.select();
  });
  return control;
}

function segments(options, label, onSet) {
  const name = `options-${groups++}`;
  // Not `change`: taking the focus redraws the form, and that undoes the tick before it is reported.
  const radios = options.map((option) =>
    element("input", { type: "radio", name, onclick: () => onSet(option) }),
  );
  const labels = radios.map((radio, index) => element("label", {}, radio, options[index]));
  return {
    node: element("div.segments", { role: "radiogroup", "aria-label": label }, labels),
    show: (value) => radios.forEach((radio, index) => (radio.checked = options[index] === value)),
    focus: () => (radios.find((radio) => radio.checked) ?? radios[0]).focus(),
  };
}

function menu(options, label, onSet) {
  const choose = () => onSet(options[node.selectedIndex - 1] ?? null);
  const entries = ["null", ...options].map((option) => element("option", {}, option));
  const node = element("select", { "aria-label": label, onchange: choose }, entries);
  node.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault(); // not every system steps by itself
    node.selectedIndex = Math.max(0, Math.min(options.length, node.selectedIndex + step));
    choose();
  });
  return {
    node,
    show: (value) => (node.selectedIndex = options.indexOf(value) + 1),
    focus: () => node.focus(),
  };
}
