// What the page says when it has no pictures to show, and in passing.

import { OfflineError, UnauthorizedError } from "./api.js";
import { byId, capitalized, element, icon } from "./dom.js";
import { asksForColorInGray, isFiltered, unfilteredLink } from "./filters.js";
import { linkWith } from "./route.js";

const TOAST_MS = 2500;
let toastTimer;

export function notice(iconName, heading, text, action) {
  return element(
    "section.notice",
    { role: "status" },
    icon(iconName),
    element("h2", { tabindex: -1 }, heading),
    element("p", {}, text),
    action,
  );
}

/** Say that a query found nothing. With a filter on, that is the likely cause. */
export function nothingFound(heading, text, action) {
  if (!isFiltered()) return notice("search", heading, text, action);
  const link = (href, label) => element("a.button", { href }, label);
  if (asksForColorInGray()) {
    const cause = "The main color of a grayscale picture is white, gray or black.";
    return notice("search", heading, cause, link(linkWith({ tone: null }), "Allow any tone"));
  }
  return notice("search", heading, "Try fewer filters.", link(unfilteredLink(), "Clear filters"));
}

export function emptyCatalog({ indexing, index_command }) {
  if (indexing)
    return notice("image", "Reading your pictures", "They appear here as they are read.");
  const text = "Index a folder in another terminal. Its pictures appear here as they are read.";
  return notice("image", "No pictures yet", text, element("code", {}, index_command));
}

export function failure(error, retry, serveCommand) {
  const button = element("button.button", { type: "button", onclick: retry }, "Try again");
  if (error instanceof UnauthorizedError) {
    const text = "Open the address that the gallery printed in its terminal when it started.";
    return notice("alert", "Not signed in", text, button);
  }
  if (!(error instanceof OfflineError)) {
    return notice("alert", "That did not work", capitalized(error.message), button);
  }
  const text = "Start the gallery again in a terminal. This page reconnects by itself.";
  const command = serveCommand && element("code", {}, serveCommand);
  return notice("offline", "Not connected", text, [command, button]);
}

export function skeleton() {
  const cells = Array.from({ length: 24 }, () => element("li.tile"));
  return element("ul.tiles", { role: "progressbar", "aria-label": "Loading" }, cells);
}

export const hideToast = () => byId("toast").togglePopover(false);

export function toast(text, milliseconds = TOAST_MS) {
  const node = byId("toast");
  hideToast(); // Showing it anew lifts it above a dialog that opened since.
  node.togglePopover(true);
  node.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, milliseconds);
}

export const toastProblem = (text) => toast(text, 3 * TOAST_MS);
