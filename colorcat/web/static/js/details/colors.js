// A picture's colors as a list, to be copied or searched for.

import { copy } from "./clipboard.js";
import { counted, element, icon, percent } from "../dom.js";
import { paletteBar, searchLink } from "../tile.js";

function colorRow(color) {
  const label = `Copy ${color.hex} ${color.name} ${percent(color.weight)}`;
  return element(
    "li",
    {},
    element(
      "button",
      { type: "button", "aria-label": label, onclick: () => copy(color.hex) },
      element("i", { style: { background: color.hex } }),
      element("code", {}, color.hex),
      element("span.name", {}, color.name),
      element("span", {}, percent(color.weight)),
    ),
    element("a", { href: searchLink(color), title: `Search for ${color.hex}` }, icon("search")),
  );
}

export function colorList(title, colors) {
  const onclick = () =>
    copy(colors.map((color) => color.hex).join(", "), counted(colors.length, "color"));
  const copyAll = element(
    "button.button.quiet",
    { type: "button", onclick },
    icon("copy"),
    "Copy all",
  );
  return [
    element("div.title-row", {}, element("h3", {}, title), copyAll),
    paletteBar(colors),
    element("ul.colors", {}, colors.map(colorRow)),
  ];
}
