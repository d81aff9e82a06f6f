// An image's metadata in the details, with the form that edits it.

import { element, icon } from "../dom.js";
import { createMetadataForm } from "../metadata-form.js";
import { linkTo } from "../route.js";
import { status } from "../status.js";

export class MetadataSection {
  #list = element("dl");
  #addButton = element(
    "button.button.quiet",
    { type: "button", "aria-label": "Add metadata", onclick: () => this.#openForm("", "") },
    icon("plus"),
    "Add",
  );
  #form;
  #renderedJson;

  constructor(imageId) {
    this.#form = createMetadataForm(
      () => [imageId],
      () => {
        this.#form.hidden = true;
        this.#addButton.focus();
      },
    );
    this.#form.hidden = true;
    this.node = element(
      "section.metadata",
      {},
      element("div.title-row", {}, element("h3", {}, "Metadata"), status.editable && this.#addButton),
      this.#list,
      this.#form,
    );
  }

  /** Render the values if they have changed. The form keeps whatever is being typed. */
  render(metadata, predictedKeys) {
    const json = JSON.stringify([metadata, predictedKeys]);
    if (json === this.#renderedJson) return;
    this.#renderedJson = json;
    const rows = Object.entries(metadata).flatMap(([key, value]) =>
      this.#createRow(key, value, predictedKeys.includes(key)),
    );
    this.#list.replaceChildren(...rows);
    this.node.hidden = !rows.length && !status.editable;
  }

  #createRow(key, value, isPredicted) {
    const describe = (label) => ({ "aria-label": label, title: label });
    const href = linkTo({ where: `${key}=${value}` });
    const onclick = () => this.#openForm(key, value);
    const cell = element(
      "dd.path",
      {},
      element("bdi", {}, value, isPredicted && element("small", {}, " (predicted)")),
      element("a", { href, ...describe(`Show pictures with this ${key}`) }, icon("search")),
      status.editable &&
        element("button", { type: "button", onclick, ...describe(`Edit ${key}`) }, icon("edit")),
    );
    return [element("dt", {}, element("bdi", {}, key)), cell];
  }

  #openForm(key, value) {
    const { key: keyField, value: valueField } = this.#form.elements;
    keyField.value = key;
    valueField.value = value;
    this.#form.hidden = false;
    (key ? valueField : keyField).focus();
  }
}
