import { get, getChoices } from "../api.js";
import { element } from "../dom.js";
import { isFiltered } from "../filters.js";
import { notice, nothingFound } from "../notices.js";
import { Picker } from "../picker.js";
import { linkWith, param, params } from "../route.js";
import { NO_TERMS } from "../terms.js";
import { matches } from "./matches.js";

const FEW = 24;

let picker;

/** A search is strict. With `nearest`, it also ranks the pictures that lack one of its colors. */
function nearestLink() {
  const href = linkWith({ nearest: true, limit: null });
  return element("a.button.more", { href }, "Show the nearest pictures");
}

/** Blame the filters only if the search finds something without them. */
async function explainEmptyResult(values, signal) {
  const unfiltered = { ...values, subject: param("subject"), nearest: true, limit: 1 };
  if (isFiltered() && (await get("search", unfiltered, signal)).images.length) {
    return nothingFound("No pictures pass the filters");
  }
  return notice("search", "No picture fits", "Try another mood, or leave out fewer colors.");
}

export async function search(signal) {
  picker ??= new Picker(await getChoices());
  const values = { term: params("term"), without: params("without") };
  if (!values.term.length && !values.without.length) {
    picker.show(NO_TERMS);
    const text = "Choose swatches, or type colors such as navy gold, #1b2a49 or blue@top.";
    const results = notice("search", "Pick a color", text);
    return { title: "Search", intro: picker.node, results, bare: true };
  }
  const terms = await get("terms", values, signal);
  picker.show(terms);
  const hasColors = terms.wanted.length > 0;
  let isNearest = Boolean(param("nearest"));
  let found = await matches("search", { ...values, nearest: isNearest }, signal);
  let note = "These are the nearest pictures. Some may lack one of the colors.";
  if (!found.count && !isNearest && hasColors) {
    isNearest = true;
    found = await matches("search", { ...values, nearest: true }, signal);
    note = "No picture has all of these colors as asked. These are the nearest pictures.";
  }
  const { count, results, notes = [], download } = found;
  if (count && isNearest) notes.push(note);
  return {
    title: values.term.join(", "),
    intro: picker.node,
    results: count
      ? [...results, count < FEW && hasColors && !isNearest && nearestLink()]
      : await explainEmptyResult(values, signal),
    notes,
    download,
  };
}
