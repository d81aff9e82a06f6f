// The Distinct switch. It stands above the matches, since the toolbar has no room for it.

import { byId } from "./dom.js";
import { currentView, go, linkWith, param } from "./route.js";

const label = byId("distinct");
const checkbox = label.control;

export function renderDistinctSwitch() {
  label.hidden = byId("toolbar").hidden || !["similar", "search"].includes(currentView());
  checkbox.checked = Boolean(param("distinct"));
}

checkbox.addEventListener("change", () => go(linkWith({ distinct: checkbox.checked || null })));
