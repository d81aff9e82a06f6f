// The dialog that shows one picture over a view.

import { get, OfflineError } from "../api.js";
import { byId, element, icon } from "../dom.js";
import { failure } from "../notices.js";
import { go, linkWith, param } from "../route.js";
import { readStatus, status } from "../status.js";
import { handleArrowKey, pager, updatePager } from "./pager.js";
import { Viewer } from "./viewer.js";

const dialog = byId("details");
let shownId = null;
let viewer = null;
let loading = null;
let closing = false;

/** Undo the step that opened the dialog, so that Back does not open it again. */
function close(event) {
  event.preventDefault(); // It stays until the URL has changed, or the next key could follow a link.
  if (closing) return;
  closing = true;
  if (history.state?.overView) history.back();
  else go(linkWith({}), { replace: true });
}

function present(...parts) {
  const attributes = { type: "button", "aria-label": "Close", onclick: close };
  const pagerFocus = pager.querySelector(":focus");
  dialog.replaceChildren(
    element("button.button.quiet.square.close", attributes, icon("close")),
    pager,
    ...parts,
  );
  if (!dialog.open) dialog.showModal();
  updatePager();
  const focusTarget = pagerFocus ?? dialog.querySelector("[type=range]") ?? dialog.firstChild;
  focusTarget.focus({ preventScroll: true });
}

async function load(path, signal) {
  if (!status) await readStatus(signal);
  const { metadata, predicted_keys, ...image } = await get(path, {}, signal);
  if (JSON.stringify(image) !== JSON.stringify(viewer?.image)) {
    viewer = new Viewer(image);
    present(...viewer.nodes);
    viewer.show();
  }
  viewer.metadataSection.render(metadata, predicted_keys);
  const { state } = await get(`${path}/state`, {}, signal);
  viewer.update(state);
}

function showFailure(error) {
  if (viewer && error instanceof OfflineError) return; // What it shows still holds.
  viewer = null;
  const notice = failure(error, refreshDetails, status?.serve_command);
  if (!dialog.open || !notice.isEqualNode(dialog.lastChild)) present(notice);
}

/** Bring the dialog up to date. What has not changed is left alone. */
export async function refreshDetails() {
  if (!shownId || loading) return;
  const { signal } = (loading = new AbortController());
  const path = `images/${encodeURIComponent(shownId)}`;
  await load(path, signal).catch((error) => signal.aborted || showFailure(error));
  if (!signal.aborted) loading = null;
}

/** Open, update or close the dialog, as the URL says. */
export function showDetails() {
  closing = false;
  if (param("details") === shownId) return viewer?.show();
  loading?.abort();
  shownId = param("details");
  viewer = loading = null;
  if (shownId) refreshDetails();
  else dialog.close();
}

addEventListener("view-loaded", updatePager);
pager.addEventListener("keydown", handleArrowKey);
dialog.addEventListener("cancel", close);
dialog.addEventListener("click", (event) => event.target === dialog && close(event));
