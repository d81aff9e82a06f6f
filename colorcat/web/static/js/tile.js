// One picture, and the bar of its palette.

import { thumbnailOf } from "./api.js";
import { element, icon, percent } from "./dom.js";
import { filters } from "./filters.js";
import { linkTo, linkWith, param } from "./route.js";
import { tick } from "./selection.js";

// A picture that is only scrolled past is never asked for.
const SETTLE_MS = 60;
// One that was just seen is shown at once, so that a refresh or Back does not flicker.
const SEEN_KEPT = 500;
const seen = new Set();
// Files of a series differ at the end of their names, so that many characters are never elided.
const NAME_SUFFIX_LENGTH = 9;
const segmenter = new Intl.Segmenter();

export const queryLink = (values) =>
  linkTo({ ...values, subject: param("subject"), distinct: param("distinct"), ...filters() });
export const searchLink = (color) => queryLink({ view: "search", term: color.hex });
export const similarLink = (image) => queryLink({ view: "similar", image: image.id });
export const detailsLink = (image) => linkWith({ details: image.id });
export const colorsOf = (image) => (param("subject") && image.subject_colors) || image.colors;

/** Make a bar whose swatches link to a search. The keyboard has the same links in the details. */
export function paletteBar(colors) {
  const swatch = (color) =>
    element("a", {
      href: searchLink(color),
      title: `${color.name} ${color.hex}, ${percent(color.weight)}`,
      tabindex: -1,
      style: { background: color.hex, flexGrow: color.weight * 100 },
    });
  return element("div.palette", { "aria-hidden": true }, colors.map(swatch));
}

/** Make a picture that shows its main color until it arrives, and says so if it never does. */
export function thumbnail(image) {
  const address = thumbnailOf(image);
  const picture = element("img", { alt: "", draggable: "false" });
  const frame = element("span.thumbnail", {}, picture);
  frame.classList.toggle("whole", !image.cropped);
  frame.classList.toggle("transparent", image.transparent);
  frame.style.setProperty("--main", image.colors[0]?.hex ?? "transparent");
  picture.onload = () => {
    frame.classList.add("loaded");
    if (seen.add(address).size > SEEN_KEPT) seen.delete(seen.values().next().value);
  };
  picture.onerror = () =>
    picture.replaceWith(element("span.unavailable", {}, icon("offline"), "Unavailable"));
  if (seen.has(address)) {
    picture.src = address;
    frame.classList.add("loaded");
  } else {
    picture.loading = "lazy";
    setTimeout(() => picture.isConnected && (picture.src = address), SETTLE_MS);
  }
  return frame;
}

/** Return two spans, of which CSS shortens the first. */
function splitName(name) {
  const characters = Array.from(segmenter.segment(name), ({ segment }) => segment);
  const parts = [characters.slice(0, -NAME_SUFFIX_LENGTH), characters.slice(-NAME_SUFFIX_LENGTH)];
  return parts.map((part) => element("span", {}, part.join("")));
}

export function tileContents(image) {
  const copies = image.other_paths?.length;
  return [
    element(
      "a.picture",
      { href: similarLink(image), "aria-label": image.name, tabindex: -1 },
      thumbnail(image),
    ),
    element(
      "a.expand",
      { href: detailsLink(image), "aria-label": `Details of ${image.name}`, tabindex: -1 },
      icon("expand"),
    ),
    tick(image),
    paletteBar(colorsOf(image)),
    element(
      "p.caption",
      {},
      element("bdi.name", { title: image.path }, splitName(image.name)),
      copies && element("span", { title: image.other_paths.join("\n") }, `+${copies}`),
      image.closeness &&
        element("span.closeness", { title: `Distance ${image.distance.toFixed(2)}` }, image.closeness),
    ),
  ];
}
