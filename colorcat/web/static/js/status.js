// Watching the server: whether it answers, which drives are offline, and what an indexer adds.

import { get, OfflineError, UnauthorizedError } from "./api.js";
import { byId, capitalized, element, icon } from "./dom.js";
import { checkSelection } from "./selection.js";

const POLL_MS = 2000;

export let status = null; // the latest answer
let failing = false;

// The server may be away only between two looks.
addEventListener("disconnected", () => (failing = true));

function warn(text) {
  const banner = byId("banner");
  if (banner.textContent === text) return; // A screen reader would say it again.
  banner.replaceChildren(...(text ? [element("p", {}, icon("offline"), text)] : []));
  document.documentElement.style.setProperty("--banner-height", `${banner.offsetHeight}px`);
}

function offlineText([first, ...others]) {
  if (!first) return "";
  const subject = others.length ? `${first} and ${others.length} more are` : `${first} is`;
  return `${subject} offline. Colors can still be searched, but some pictures cannot be shown.`;
}

function showProgress(indexing) {
  const node = byId("progress");
  node.hidden = !indexing;
  if (!indexing) return;
  const [done, total] = [indexing.done, indexing.total].map((count) => count?.toLocaleString("en"));
  const text = total ? `Reading pictures: ${done} of ${total}` : `Reading pictures: ${done}`;
  node.querySelector("span").textContent = total || indexing.done ? text : "Looking for pictures";
  const bar = node.querySelector("progress");
  if (indexing.total) bar.value = indexing.done / indexing.total;
  else bar.removeAttribute("value");
}

export async function readStatus(signal) {
  status = await get("status", {}, signal);
  warn(offlineText(status.offline));
  showProgress(status.indexing);
  dispatchEvent(new Event("status-read"));
  await checkSelection(status);
  return status;
}

/**
 * Call `onAnswer` at each look, `onChange` when the catalog changes,
 * and `onReturn` when the server or a drive is back.
 */
export async function watchStatus({ onAnswer, onChange, onReturn }) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const before = status;
    try {
      await readStatus();
    } catch (error) {
      failing = true;
      if (error instanceof UnauthorizedError && !status) continue; // The view already says so.
      warn(
        error instanceof OfflineError
          ? `${error.message} Reconnecting…`
          : capitalized(error.message),
      );
      continue;
    }
    if (failing || !before || status.offline.length < before.offline.length) onReturn();
    else if (status.revision !== before.revision) onChange();
    else if (!status.images && !status.indexing !== !before.indexing) onChange();
    failing = false;
    onAnswer();
  }
}
