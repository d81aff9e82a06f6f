import { get } from "../api.js";
import { element, icon } from "../dom.js";
import { nothingFound } from "../notices.js";
import { param } from "../route.js";
import { colorsOf, detailsLink, paletteBar, thumbnail } from "../tile.js";
import { uploads } from "../upload.js";
import { heading } from "./heading.js";
import { matches } from "./matches.js";

function example(picture, name, colors, action) {
  const text = element(
    "div.about",
    {},
    element(
      "div.title-row",
      {},
      heading(
        name,
        param("farthest")
          ? "Pictures with other colors, farthest first"
          : "Pictures with similar colors, closest first",
      ),
      action,
    ),
    paletteBar(colors),
  );
  return { title: `Like ${name}`, intro: element("section.example", {}, picture, text) };
}

function catalogedExample(image) {
  const href = detailsLink(image);
  const picture = element("a", { href, tabindex: -1, "aria-hidden": true }, thumbnail(image));
  const action = element("a.button", { href }, icon("expand"), element("span", {}, "Details"));
  return example(picture, image.name, colorsOf(image), action);
}

function uploadedExample(source) {
  const { name, thumbnail: src } = uploads.get(source.palette) ?? {};
  const picture = src && element("span.thumbnail.loaded", {}, element("img", { src, alt: "" }));
  const usualName = source.chosen ? "Your palette" : "Your image";
  const page = example(picture, name ?? usualName, colorsOf(source));
  page.intro.classList.toggle("chosen", source.chosen);
  return page;
}

export async function similar(signal) {
  const [kind, key, describe] = param("palette")
    ? ["palettes", param("palette"), uploadedExample]
    : ["images", param("image"), catalogedExample];
  const path = `${kind}/${encodeURIComponent(key)}`;
  const source = await get(path, {}, signal);
  const values = { farthest: param("farthest"), colors_only: param("colors_only") };
  const found = source.colors.length ? await matches(`${path}/similar`, values, signal) : {};
  return {
    ...describe(source),
    results: nothingFound("Nothing to compare", "No other picture can be matched with this one."),
    ...found,
  };
}
