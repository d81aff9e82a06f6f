// The Previous and Next buttons of the details, which follow the order of the view underneath.

import { element, icon } from "../dom.js";
import { go, param, query } from "../route.js";

async function findNeighborId(step) {
  const view = document.querySelector("picture-grid, color-wall, duplicate-sets");
  // A page of the listing may fail to load. The banner reports that.
  return view?.findNeighborId(Number(param("details")), step).catch(() => undefined);
}

async function showNeighbor(step) {
  const id = await findNeighborId(step);
  if (id && param("details")) go(query({ details: id }, location.search), { replace: true });
}

function createButton(label, step) {
  const attributes = { type: "button", value: step, "aria-label": label, title: label };
  const onclick = () => showNeighbor(step);
  return element("button.button.square", { ...attributes, onclick }, icon("back"));
}

export const pager = element("div.pager", {}, createButton("Previous", -1), createButton("Next", 1));

/** Use aria-disabled, since a disabled button would lose the focus. */
export async function updatePager() {
  for (const button of pager.children) {
    button.ariaDisabled = !(await findNeighborId(Number(button.value)));
  }
}

export function handleArrowKey({ key, altKey, metaKey }) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && !altKey && !metaKey) showNeighbor(step);
}
