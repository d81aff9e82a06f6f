// Showing the view that the URL names.

import { byId, element } from "./dom.js";
import { filterErrors, isFiltered, validateFilters } from "./filters.js";
import { isMenuOpen } from "./menu.js";
import { emptyCatalog, failure, skeleton } from "./notices.js";
import { currentPlace, keepFocus, returnTo, wantedPlace } from "./places.js";
import { currentView, param, viewQuery } from "./route.js";
import { showSelection } from "./selection.js";
import { readStatus, status } from "./status.js";
import { addChoices, getSwitchNotes, showControls, showFilterErrors } from "./toolbar.js";
import { browse } from "./views/browse.js";
import { buildDuplicatesView } from "./views/duplicates.js";
import { groups } from "./views/groups.js";
import { heading } from "./views/heading.js";
import { search } from "./views/search.js";
import { buildSelectionView } from "./views/selection.js";
import { similar } from "./views/similar.js";
import { wall } from "./views/wall.js";

// A view takes an abort signal and a place, and returns {title, intro, notes, results, download, bare}.
// Bare means no toolbar.
const VIEWS = new Map(
  Object.entries({
    browse,
    duplicates: buildDuplicatesView,
    groups,
    search,
    selection: buildSelectionView,
    similar,
    wall,
  }),
);
const SKELETON_AFTER_MS = 200;

const main = document.querySelector("main");
let shownQuery;
let shownView;
let loading;
let hasChangedWhileLoading = false;

async function build(place, signal) {
  if (!status?.images) await readStatus(signal);
  showSelection();
  if (!status.images) return { results: emptyCatalog(status), bare: true };
  await Promise.all([addChoices(), validateFilters(signal)]);
  const page = await (VIEWS.get(currentView()) ?? browse)(signal, place);
  await page.results.prepare?.(place ?? {});
  return page;
}

function present({ title, intro = element("div"), results, download = "", notes = [], bare }) {
  shownView = currentView();
  document.title = title ? `${title} · colorcat` : "colorcat";
  // An intro that stays, such as the picker, keeps its focus.
  if (!intro.isConnected) byId("intro").replaceChildren(intro);
  byId("toolbar").hidden = Boolean(bare);
  showFilterErrors();
  const errorNotes = Object.values(filterErrors).map((error) => `Filter not applied: ${error}.`);
  byId("notes").textContent = [...errorNotes, ...(bare ? [] : getSwitchNotes()), ...notes].join(" ");
  byId("download").replaceChildren(download);
  byId("results").replaceChildren(...[results].flat().filter(Boolean));
  if (!main.querySelector("h1")) main.querySelector(".notice h2")?.setAttribute("aria-level", 1);
}

function showSkeleton() {
  if (shownView !== currentView()) byId("intro").replaceChildren(heading("Loading…"));
  byId("results").replaceChildren(skeleton());
}

/** A refresh leaves the old results in sight, where they may be scrolled, until the new are ready. */
async function load(place, { refreshing = false } = {}) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  main.ariaBusy = "true";
  hasChangedWhileLoading = false;
  const timer = setTimeout(() => refreshing || signal.aborted || showSkeleton(), SKELETON_AFTER_MS);
  const page = await build(place, signal).catch((error) => ({
    results: failure(error, () => load(place), status?.serve_command),
    bare: !isFiltered(), // A filter may be the cause.
  }));
  clearTimeout(timer);
  if (signal.aborted) return;
  if (refreshing && !main.querySelector(".notice")) place = currentPlace();
  const isFirst = !shownView;
  byId("refresh").hidden = true;
  present(page);
  returnTo(place);
  if (!isFirst) keepFocus();
  main.ariaBusy = "false";
  dispatchEvent(new Event("view-loaded"));
  if (hasChangedWhileLoading) offerRefresh();
}

/** Show the page for the URL, unless only the details dialog over it has changed. */
export function showPage() {
  if (viewQuery() === shownQuery) return shownView && keepFocus();
  shownQuery = viewQuery();
  showControls();
  load(wantedPlace());
}

export const refresh = () => load(wantedPlace(), { refreshing: true });

/** Show a changed catalog at once if that disturbs nothing, and else offer to. */
export function offerRefresh() {
  const inUse = scrollY > 0 || isMenuOpen() || byId("results").contains(document.activeElement);
  const atRest = currentView() === "browse" && !inUse && !(param("where") && param("details"));
  if (main.ariaBusy === "true") hasChangedWhileLoading = true;
  else if (atRest || main.querySelector(".notice")) refresh();
  else byId("refresh").hidden = false;
}
