import { element, icon } from "../dom.js";
import { linkWith } from "../route.js";

/** Make a view's title, which takes the focus when the link that led to it is gone. */
export function heading(title, note) {
  return element(
    "div.heading",
    {},
    element("h1", { tabindex: -1 }, element("bdi", {}, title)),
    element("p", {}, note),
  );
}

/** Make the link up to a wider view, which returns to where that was left. */
export function backLink(label, changes) {
  const attributes = { href: linkWith(changes), rel: "up", "aria-label": label, title: label };
  return element("a.button.square", attributes, icon("back"));
}
