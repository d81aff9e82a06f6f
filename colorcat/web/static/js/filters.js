// The filters that the URL holds. The toolbar has a control of the same name for each.

import { get } from "./api.js";
import { linkWith, params } from "./route.js";

const NAMES = [...document.querySelectorAll("#filters [name]")].map((control) => control.name);
const WORDING = {
  has: (color) => `with ${color}`,
  transparent: (value) => (value === "true" ? "transparent" : "opaque"),
  min_size: (size) => `at least ${size}`,
  since: (date) => `from ${date}`,
  until: (date) => `until ${date}`,
  within: (folder) => `in ${folder.split(/[/\\]/).findLast(Boolean)}`,
};

const each = (value) => Object.fromEntries(NAMES.map((name) => [name, value(name)]));

/** The message for each filter in the URL that is invalid, and therefore not applied. */
export let filterErrors = {};

const getValidValues = (name) => (name in filterErrors ? [] : params(name));

export async function validateFilters(signal) {
  filterErrors = isFiltered() ? (await get("filters", getUrlFilters(), signal)).errors : {};
}

export const getUrlFilters = () => each(params);
export const filters = () => each(getValidValues);
export const isFiltered = () => NAMES.some((name) => params(name).length);
export const unfilteredLink = () => linkWith({ ...each(() => null), zoom: null, aspect: null, offset: null });
export const filtersInWords = () =>
  NAMES.flatMap((name) => getValidValues(name).map(WORDING[name] ?? String)).join(", ");

/** Say whether a main color is asked for that no picture of the chosen tone can have. */
export const asksForColorInGray = () =>
  params("tone").join() === "grayscale" &&
  params("color").some((name) => !["white", "gray", "black"].includes(name));
