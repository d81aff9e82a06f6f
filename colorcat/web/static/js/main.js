import { refreshDetails, showDetails } from "./details/dialog.js";
import { renderDistinctSwitch } from "./distinct-switch.js";
import { byId } from "./dom.js";
import { watchMenus } from "./menu.js";
import { offerRefresh, refresh, showPage } from "./page.js";
import { rememberPlaces } from "./places.js";
import { followLinks, param } from "./route.js";
import { renderSelectionBar } from "./selection-bar.js";
import { storeSessionKey } from "./session.js";
import { readStatus, watchStatus } from "./status.js";
import { watchTheme } from "./theme.js";
import { watchToolbar } from "./toolbar.js";
import { renderUnreadableFiles } from "./unreadable-files.js";
import { acceptFiles } from "./upload.js";

function show() {
  showDetails();
  showPage();
}

/** Under a metadata filter, a reload could remove the image that is being edited from the view. */
async function handleMetadataChange() {
  refreshDetails();
  if (param("where")) return;
  // With a current status, the next poll does not report this change. It reports any failure.
  await readStatus().catch(() => {});
  refresh();
}

storeSessionKey();
watchTheme();
watchToolbar();
watchMenus();
followLinks();
rememberPlaces();
acceptFiles();
byId("refresh").addEventListener("click", refresh);
addEventListener("selection-changed", renderSelectionBar);
addEventListener("metadata-changed", handleMetadataChange);
addEventListener("status-read", renderUnreadableFiles);
addEventListener("view-loaded", renderUnreadableFiles);
addEventListener("view-loaded", renderDistinctSwitch);
addEventListener("regrouped", refresh);
addEventListener("route", show);
show();
watchStatus({ onAnswer: refreshDetails, onChange: offerRefresh, onReturn: refresh });
