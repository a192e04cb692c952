// The form above the list.

import { byId, count, element } from "./dom.js";

const TYPING_PAUSE = 200;

export class Filters {
  #form = byId("filters");
  #onChange;

  constructor(about, onChange) {
    this.#onChange = onChange;
    const { status, field, search } = this.#form.elements;
    for (const [name, documents] of Object.entries(about.statuses)) {
      if (documents) status.append(element("option", { value: name }, `${name} (${count(documents)})`));
    }
    for (const name of about.fields) field.append(element("option", { value: name }, name));
    let timer;
    this.#form.addEventListener("input", (event) => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#changed(), event.target === search ? TYPING_PAUSE : 0);
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      byId("list").focus();
    });
  }

  get values() {
    return Object.fromEntries(new FormData(this.#form));
  }

  /** Apply these filters alone. */
  show(values) {
    this.#form.reset();
    for (const [name, value] of Object.entries(values)) this.#form.elements[name].value = value;
    this.#changed();
  }

  focus() {
    this.#form.elements.search.select();
  }

  #changed() {
    const { field, value } = this.#form.elements;
    value.hidden = !field.value;
    if (value.hidden) value.value = "";
    this.#onChange();
  }
}
