// The keyboard. index.html lists the same keys for the person.

import { byId } from "./dom.js";

const IS_APPLE = /Mac|iP/.test(navigator.platform);

function nameOf(event) {
  const modifiers = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    event.shiftKey && "Shift",
  ];
  return [...modifiers, event.key.length === 1 ? event.key.toUpperCase() : event.key]
    .filter(Boolean)
    .join("+");
}

/** The action for a key, given where the focus is; none leaves the key to the browser. */
function actionFor(name, target, workflow, filters) {
  const { editor, list } = workflow;
  const { viewer, form } = editor;
  const anywhere = {
    "Ctrl+Enter": () => workflow.accept(),
    "Alt+ArrowDown": () => list.step(1, { focus: true }),
    "Alt+ArrowUp": () => list.step(-1, { focus: true }),
    "Ctrl+K": () => filters.focus(),
    F2: () => viewer.switchView(),
  };
  if (name in anywhere) return anywhere[name];
  if (target === byId("list")) return name === "Enter" ? () => editor.focus() : null;
  if (target !== document.body && !target.closest("#record, #paper")) return null;

  const arrow = name.match(/^(Shift\+)?(Arrow\w+)$/);
  if (arrow && viewer.hasFocus)
    return viewer.selection && (() => viewer.moveSelection(arrow[2], Boolean(arrow[1])));
  const next = () => {
    editor.activeControl?.flush();
    form.step(editor.active, 1);
  };
  const leaveSelection = () => {
    viewer.select(null);
    editor.focus();
  };
  return {
    ArrowDown: next,
    ArrowUp: () => form.step(editor.active, -1),
    Enter: !target.matches("button") && (viewer.selection ? () => editor.useSelection() : next),
    Escape: leaveSelection,
    "Shift+Enter": () => editor.pick(),
    "Alt+Enter": target.matches(".add-row") ? () => target.click() : () => editor.addRowBelow(),
    "Alt+Shift+Backspace": () => editor.removeActiveRow(),
    "Ctrl+Z": !editor.activeControl?.isDirty && (() => editor.undo()),
  }[name];
}

export function listenToKeys(workflow, filters) {
  if (IS_APPLE) for (const node of document.querySelectorAll(".command")) node.textContent = "⌘";
  addEventListener("keydown", (event) => {
    if (!event.key || event.isComposing || byId("help").open) return;
    const name = nameOf(event);
    const action =
      name === "F1"
        ? () => byId("help").showModal()
        : !byId("review").hidden && actionFor(name, event.target, workflow, filters);
    if (!action) return;
    event.preventDefault();
    if (!(event.repeat && name === "Ctrl+Enter")) action(); // a key that is held must not accept the whole list
  });
}
