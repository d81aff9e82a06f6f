// The filters and options above the results. Each control is named after its URL parameter.

import { get, getChoices } from "./api.js";
import { byId, capitalized, element } from "./dom.js";
import { filterErrors, getUrlFilters, isFiltered, unfilteredLink } from "./filters.js";
import { loadKeySuggestions } from "./metadata-form.js";
import { currentView, go, linkTo, linkWith, params } from "./route.js";

const CHOICE_LABELS = { toned: "Toned, like sepia" };

const toolbar = byId("toolbar");
const all = (selector) => [...toolbar.querySelectorAll(selector)];
const getControls = (name) => all(`[name="${name}"]`);

function chip({ name, hex }) {
  return element("input.chip", {
    type: "checkbox",
    name: "color",
    value: name,
    "aria-label": name,
    title: capitalized(name),
    style: { backgroundColor: hex },
  });
}

async function suggestFolders() {
  const { folders } = await get("folders").catch(() => ({ folders: [] }));
  byId("folders").replaceChildren(...folders.map((path) => new Option(path)));
}

/** Return the full path of the one suggested directory that ends in `text`, or else `text`. */
function completeFolder(text) {
  const toSuffix = (path) => `/${path.replaceAll("\\", "/").toLowerCase()}`;
  const paths = [...byId("folders").options].map((option) => option.value);
  const candidates = paths.filter((path) => text && toSuffix(path).endsWith(toSuffix(text)));
  return candidates.length === 1 ? candidates[0] : text;
}

/** Show each of `filterErrors` under its field. */
export function showFilterErrors() {
  for (const message of all(".field-error")) message.remove();
  for (const control of all("#more-filters [name]")) {
    const error = filterErrors[control.name];
    control.ariaInvalid = error ? "true" : null;
    if (!error || control !== getControls(control.name).at(-1)) continue;
    control.after(element("span.field-error", { role: "alert" }, capitalized(error)));
    byId("more-filters").open = true;
  }
}

/** Return the explanations of the switches that are on. A touch screen shows no tooltips. */
export const getSwitchNotes = () =>
  all(".switch:not([hidden]):has(:checked)").map((label) => label.title);

export function watchToolbar() {
  toolbar.addEventListener("change", ({ target: { name } }) => {
    const values = new FormData(toolbar).getAll(name).map((value) => value.trim());
    go(linkWith({ [name]: name === "within" ? values.map(completeFolder) : values, zoom: null, offset: null }));
  });
  // Discard half-typed text before the field loses the focus, which would apply it.
  byId("clear-filters").addEventListener("pointerdown", showControls);
  byId("more-filters").addEventListener("toggle", ({ target }) => {
    if (!target.open) return;
    suggestFolders();
    loadKeySuggestions();
  });
}

export async function addChoices() {
  const { classes, filters } = await getChoices();
  if (byId("chips").children.length) return;
  byId("chips").append(...classes.map(chip));
  for (const select of all("select[data-choices]")) {
    const createOption = (word) => new Option(CHOICE_LABELS[word] ?? capitalized(word), word);
    select.append(...filters[select.name].map(createOption));
  }
  showControls();
}

/** Keep a field for each metadata condition, and an empty one for the next. */
function updateConditionFields() {
  const fields = getControls("where");
  const fieldCount = params("where").length + 1;
  for (const field of fields.slice(fieldCount)) field.remove();
  while (fields.length < fieldCount) {
    fields.push(byId("conditions-field").appendChild(fields[0].cloneNode()));
  }
}

/** Make the navigation and the controls show what the URL says. */
export function showControls() {
  const view = currentView();
  for (const link of document.querySelectorAll("nav a")) {
    const own = link.dataset.view;
    link.ariaCurrent = own === view ? "page" : null;
    link.href = linkTo({ view: own === "browse" ? null : own, ...getUrlFilters() });
  }
  for (const control of all("[data-views]")) {
    control.hidden = !control.dataset.views.split(" ").includes(view);
  }
  updateConditionFields();
  for (const control of all("input, select")) {
    if (control.type === "checkbox") control.checked = params(control.name).includes(control.value);
    else control.value = params(control.name)[getControls(control.name).indexOf(control)] ?? "";
  }
  const tucked = all("#more-filters [name]").filter((control) => control.value);
  byId("filter-count").textContent = tucked.length || "";
  byId("clear-filters").href = unfilteredLink();
  byId("clear-filters").hidden = !isFiltered();
}
