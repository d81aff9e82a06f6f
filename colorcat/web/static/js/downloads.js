// The menu that takes a result away.

import { address, get } from "./api.js";
import { counted, element, icon } from "./dom.js";
import { closeMenu } from "./menu.js";
import { getSelectedIds } from "./selection.js";
import { status } from "./status.js";

const FORMS = [
  ["zip", "Originals", "A zip of the files"],
  ["csv", "Spreadsheet", "Paths, sizes and colors, as CSV"],
  ["paths", "List of paths", "One on each line"],
  ["html", "Contact sheet", "One page to mail or print"],
];
const MAX_SHEET_IMAGES = 1000;

/** Say how many of the images are on an offline drive, once the server has counted them. */
function createOfflineWarning(path, params) {
  const warning = element("p.offline-warning", { role: "status" });
  get(path, { ...params, download: "summary" }).then(
    ({ offline }) => {
      if (!offline) return;
      const pictures = counted(offline, "picture");
      warning.textContent = `${pictures} on an offline drive will be missing from a zip or sheet.`;
    },
    () => {}, // The banner reports a lost connection.
  );
  return warning;
}

/** Offer the selection, or if there is none, the `count` pictures of this path and these values. */
export function downloadMenu(path, values, count) {
  const panel = element("div.panel");
  function renderPanel(event) {
    const id = getSelectedIds();
    const [source, params, label] = id.length
      ? ["selection", { id }, counted(id.length, "selected picture")]
      : [path, values, counted(count, "picture")];
    const total = id.length || count;
    const sheetNote = total > MAX_SHEET_IMAGES && `The first ${counted(MAX_SHEET_IMAGES, "picture")}`;
    const link = ([download, name, note]) =>
      element(
        "a",
        {
          href: address(source, { ...params, download }),
          download: "",
          onclick: () => closeMenu(menu),
        },
        element("strong", {}, name),
        element("span", {}, (download === "html" && sheetNote) || note),
      );
    const forms = FORMS.filter(([form]) => form !== "zip" || status.originals);
    panel.replaceChildren(element("p", {}, label), ...forms.map(link));
    if (event && status.offline.length) panel.firstChild.after(createOfflineWarning(source, params));
  }
  const menu = element(
    "details.menu.downloads",
    {},
    element(
      "summary.button",
      { "aria-label": "Download", onclick: renderPanel },
      icon("download"),
      element("span", {}, "Download"),
    ),
    panel,
  );
  renderPanel();
  return menu;
}
