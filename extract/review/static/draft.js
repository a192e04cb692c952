// A record while it is being corrected: a tree shaped like the schema, with a cell for each value.
// A cell that a person has set has no `confidence`, and keeps the model's value in `was`.

const childPath = (path, name) => (path ? `${path}.${name}` : name);

/** Every object, list and cell, each with the innermost row that holds it. */
export function* walk(node, form, path = "", row = null) {
  const place = { node, form, path, row };
  yield place;
  for (const child of childrenOf(place)) yield* walk(child.node, child.form, child.path, child.row);
}

export function childrenOf({ node, form, path, row }) {
  if (node.kind === "object") {
    return node.fields.map((field) => ({
      node: field,
      form: form[field.name],
      path: childPath(path, field.name),
      row,
    }));
  }
  if (node.kind !== "list") return [];
  const list = { node, form, path };
  return form.map((item, index) => ({
    node: node.item,
    form: item,
    path: `${path}[${index}]`,
    row: { list, index },
  }));
}

export const isCell = ({ node }) => node.kind !== "object" && node.kind !== "list";
export const cellsOf = (node, form, path) => [...walk(node, form, path)].filter(isCell);

function blank(node) {
  if (node.kind === "object")
    return Object.fromEntries(node.fields.map((field) => [field.name, blank(field)]));
  if (node.kind === "list") return [];
  return { value: node.kind === "const" ? node.options[0] : null, span: null };
}

const isBlank = (node, form) =>
  cellsOf(node, form).every((cell) => cell.node.kind === "const" || cell.form.value === null);

export class Draft {
  #history = [];
  #saved;

  constructor(schema, extracted, accepted) {
    this.schema = schema;
    this.form = structuredClone(accepted ?? extracted);
    if (accepted) {
      const model = new Map(cellsOf(schema, extracted).map(({ path, form }) => [path, form.value]));
      // Rows may have been added or removed, so only values outside of lists can be compared.
      for (const { path, form, row } of this.cells) if (!row) form.was = model.get(path);
    }
    this.markSaved();
  }

  get root() {
    return { node: this.schema, form: this.form, path: "", row: null };
  }

  get cells() {
    return cellsOf(this.schema, this.form);
  }

  get isEdited() {
    return this.content !== this.#saved;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  get content() {
    return JSON.stringify(this.cells.map(({ path, form }) => [path, form.value, form.span]));
  }

  markSaved(content = this.content) {
    this.#saved = content;
  }

  set(cell, changes) {
    this.#remember();
    if (!("was" in cell)) cell.was = cell.value;
    Object.assign(cell, { confidence: null, problem: null, error: null, remark: null }, changes);
  }

  /** Returns the new row's path. */
  addRow(list, index = list.form.length) {
    this.#remember();
    list.form.splice(index, 0, blank(list.node.item));
    return `${list.path}[${index}]`;
  }

  removeRow({ list, index }) {
    this.#remember();
    list.form.splice(index, 1);
  }

  /** Says whether there were any. */
  dropBlankRows() {
    const lists = [...walk(this.schema, this.form)].filter(({ node }) => node.kind === "list");
    const before = this.content;
    for (const { node, form } of lists.reverse()) {
      form.splice(0, form.length, ...form.filter((item) => !isBlank(node.item, item)));
    }
    return this.content !== before;
  }

  undo() {
    this.form = this.#history.pop() ?? this.form;
  }

  #remember() {
    this.#history.push(structuredClone(this.form));
  }
}
