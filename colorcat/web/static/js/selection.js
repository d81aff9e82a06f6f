// The pictures that are ticked. They stay so from view to view, for as long as the tab is open.

import { get } from "./api.js";
import { counted, element } from "./dom.js";
import { toast } from "./notices.js";

export const MAX_SELECTED = 5000; // Their ids have to fit in a URL.

let selected = new Set(JSON.parse(sessionStorage.getItem("selected")));

export function select(ids, isOn) {
  const wanted = new Set(selected);
  for (const id of ids) wanted[isOn ? "add" : "delete"](id);
  if (wanted.size <= MAX_SELECTED) selected = wanted;
  else
    toast(`${MAX_SELECTED.toLocaleString("en")} is the most. Download the whole result instead.`);
  sessionStorage.setItem("selected", JSON.stringify([...selected]));
  showSelection();
}

/** Untick what has left the catalog, and everything if another catalog is being served. */
export async function checkSelection({ catalog, revision }) {
  const [was, now] = [sessionStorage.getItem("catalog"), `${catalog} ${revision}`];
  if (was === now) return;
  const ids = [...selected];
  const isSame = ids.length && was?.startsWith(`${catalog} `);
  const { images } = isSame ? await get("selection", { id: ids }) : { images: [] };
  sessionStorage.setItem("catalog", now);
  const present = new Set(images.map((image) => image.id));
  const gone = was ? ids.filter((id) => !present.has(id)) : [];
  if (!gone.length) return;
  select(gone, false);
  toast(`The catalog no longer has ${counted(gone.length, "selected picture")}.`);
}

export const getSelectedIds = () => [...selected];

export const createCheckbox = (image, attributes) =>
  element("input", {
    type: "checkbox",
    value: image.id,
    checked: selected.has(image.id) && "",
    "data-selects": "",
    ...attributes,
  });

export const tick = (image) =>
  createCheckbox(image, { class: "tick", "aria-label": `Select ${image.name}`, tabindex: -1 });

export function showSelection() {
  for (const box of document.querySelectorAll("[data-selects]")) {
    box.checked = selected.has(+box.value);
  }
  dispatchEvent(new Event("selection-changed"));
}
