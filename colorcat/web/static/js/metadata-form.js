// The form that sets or removes one metadata key, for one image or for the selection.

import { get, request } from "./api.js";
import { byId, capitalized, counted, element } from "./dom.js";
import { toast } from "./notices.js";

/** Fill the suggestions for keys and for filter conditions. A failure leaves them as they are. */
export async function loadKeySuggestions() {
  const { keys } = await get("metadata").catch(() => ({}));
  if (!keys) return;
  byId("metadata-keys").replaceChildren(...keys.map((key) => new Option(key)));
  byId("conditions").replaceChildren(...keys.map((key) => new Option(`${key}=`)));
}

function patchMetadata(ids, values) {
  const headers = { "Content-Type": "application/json" };
  return request("metadata", {}, { method: "PATCH", headers, body: JSON.stringify({ ids, values }) });
}

/** `getImageIds` is called on submit, and `onSaved` after the catalog has stored the edit. */
export function createMetadataForm(getImageIds, onSaved) {
  const keyField = element("input", {
    type: "text",
    name: "key",
    list: "metadata-keys",
    placeholder: "project",
    required: "",
    autocomplete: "off",
    autocapitalize: "off",
    onfocus: loadKeySuggestions,
  });
  // An <input> would drop the line breaks of an imported value.
  const valueField = element("textarea", { name: "value", rows: 1, required: "" });
  const removeButton = element("button.button", { formnovalidate: "" }, "Remove");
  const errorMessage = element("p.field-error", { role: "alert" });
  const form = element(
    "form.metadata-form",
    {},
    element("label", {}, "Name", keyField),
    element("label", {}, "Value", valueField),
    element("button.button.primary", {}, "Save"),
    removeButton,
    errorMessage,
  );

  valueField.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!keyField.reportValidity()) return;
    const [ids, key] = [getImageIds(), keyField.value.trim()];
    const isRemoval = event.submitter === removeButton;
    try {
      await patchMetadata(ids, { [key]: isRemoval ? null : valueField.value });
    } catch (error) {
      errorMessage.textContent = capitalized(error.message);
      return;
    }
    errorMessage.textContent = "";
    form.reset();
    const pictures = counted(ids.length, "picture");
    toast(isRemoval ? `Removed “${key}” from ${pictures}` : `Saved “${key}” for ${pictures}`);
    onSaved();
    dispatchEvent(new Event("metadata-changed"));
  });
  return form;
}
