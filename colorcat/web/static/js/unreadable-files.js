// The notice of files that indexing could not read. Its list is loaded when it is opened.

import { get } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { currentView } from "./route.js";
import { status } from "./status.js";

const disclosure = byId("unreadable");
const [summary, list] = disclosure.children;

async function loadFileList() {
  try {
    const { total, files } = await get("unreadable");
    const rows = files.map(({ path, reason }) =>
      element("li", {}, element("bdi", {}, path), `: ${reason}`),
    );
    const omittedCount = total - files.length;
    if (omittedCount) rows.push(element("li", {}, `and ${counted(omittedCount, "more file")}`));
    list.replaceChildren(...rows);
  } catch (error) {
    list.replaceChildren(element("li", {}, error.message));
  }
}

export function renderUnreadableFiles() {
  const count = status?.unreadable ?? 0;
  disclosure.hidden = !count || (currentView() !== "browse" && status.images > 0);
  const text = `${counted(count, "file")} could not be read`;
  if (summary.textContent === text) return;
  summary.textContent = text;
  if (disclosure.open) loadFileList();
}

disclosure.addEventListener("toggle", () => disclosure.open && loadFileList());
