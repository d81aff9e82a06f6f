// What is known of a picture and its file.

import { address } from "../api.js";
import { element, icon } from "../dom.js";
import { linkTo } from "../route.js";
import { createCheckbox, select } from "../selection.js";
import { status } from "../status.js";
import { similarLink } from "../tile.js";
import { copy } from "./clipboard.js";

const WARNINGS = {
  offline: ["offline", "Its drive is offline. The picture is back when the drive is."],
  missing: ["alert", "The file has been moved or deleted. colorcat index catches up with that."],
  changed: [
    "alert",
    "The file has changed since it was indexed. These facts and colors are the old ones; colorcat index renews them.",
  ],
};

const TONE_LABELS = { grayscale: "grayscale", toned: "toned in one hue, like sepia" };

function row(label, ...values) {
  return values.some(Boolean) ? [element("dt", {}, label), element("dd", {}, ...values)] : [];
}

function path(text, label, ...links) {
  const button = {
    type: "button",
    "aria-label": label,
    title: label,
    onclick: () => copy(text, text),
  };
  return element(
    "div.path",
    {},
    element("bdi", {}, text),
    links,
    element("button", button, icon("copy")),
  );
}

function folderRow({ folder }) {
  const label = "Show the folder’s pictures";
  const link = { href: linkTo({ within: folder }), "aria-label": label, title: label };
  return row("Folder", path(folder, "Copy the folder", element("a", link, icon("search"))));
}

function actions(image) {
  const original = {
    href: address(`images/${image.id}/file`),
    download: "",
    title: "Download the original",
  };
  const onclick = () => copy(image.path, "the path");
  return element(
    "div.actions",
    {},
    element("a.button.primary", { href: similarLink(image) }, "Find similar"),
    element("button.button", { type: "button", title: image.path, onclick }, "Copy path"),
    status?.originals && element("a.button.square", original, icon("download")),
  );
}

export function facts(image) {
  const date = image.date && new Date(image.date).toLocaleDateString("en", { dateStyle: "medium" });
  const summary = [`${image.width} × ${image.height}`, TONE_LABELS[image.tone]];
  const checkbox = createCheckbox(image, {
    onchange: ({ target }) => select([image.id], target.checked),
  });
  return element(
    "div.facts",
    {},
    element("h2", {}, element("bdi", {}, image.name)),
    element("p", {}, summary.filter(Boolean).join(" · ")),
    element("p.warning", { role: "status" }),
    actions(image),
    element("label.switch", {}, checkbox, "Selected"),
    element(
      "dl",
      {},
      row(image.taken ? "Taken" : "Modified", date),
      row("Colors", image.color_names.join(", ")),
      row("Mood", image.moods.join(", ")),
      folderRow(image),
      row("Copies", ...image.other_paths.map((other) => path(other, "Copy this path"))),
    ),
  );
}

/** Say so if the file is not as it was indexed. */
export function showState(node, state) {
  const [iconName, text = ""] = WARNINGS[state] ?? [];
  const warning = node.querySelector(".warning");
  if (warning.textContent !== text)
    warning.replaceChildren(...(text ? [icon(iconName), text] : []));
}
