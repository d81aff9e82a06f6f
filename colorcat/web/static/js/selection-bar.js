// The floating bar with the selection's count and actions.

import { byId, element, icon } from "./dom.js";
import { downloadMenu } from "./downloads.js";
import { closeMenu } from "./menu.js";
import { createMetadataForm } from "./metadata-form.js";
import { linkTo } from "./route.js";
import { getSelectedIds, select } from "./selection.js";
import { status } from "./status.js";

const labelMenu = element(
  "details.menu.label-menu",
  {},
  element("summary.button", {}, "Label"),
  element(
    "div.panel",
    {},
    createMetadataForm(getSelectedIds, () => closeMenu(labelMenu)),
  ),
);

let renderedIds;

/** An unchanged bar is left alone, so that it keeps the focus when a view is loaded. */
export function renderSelectionBar() {
  const ids = getSelectedIds();
  labelMenu.hidden = !status?.editable;
  if (ids.join() === renderedIds) return;
  renderedIds = ids.join();
  const bar = byId("selection");
  bar.hidden = !ids.length;
  if (bar.hidden) return;
  const clearAttributes = {
    type: "button",
    "aria-label": "Select none",
    onclick: () => select(ids, false),
  };
  bar.replaceChildren(
    element("output", {}, `${ids.length.toLocaleString("en")} selected`),
    element("a.button", { href: linkTo({ view: "selection" }) }, "View"),
    labelMenu,
    downloadMenu("selection", { id: ids }, ids.length),
    element("button.button.quiet.square", clearAttributes, icon("close")),
  );
}
