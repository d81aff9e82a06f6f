import { get, NotFoundError, request } from "../api.js";
import { capitalized, counted, element, icon } from "../dom.js";
import { downloadMenu } from "../downloads.js";
import { filters } from "../filters.js";
import { PictureGrid } from "../grid.js";
import { notice, nothingFound, toast, toastProblem } from "../notices.js";
import { pagedListing } from "../pages.js";
import { linkWith, param } from "../route.js";
import { status } from "../status.js";
import { paletteBar, thumbnail } from "../tile.js";
import { backLink, heading } from "./heading.js";

function grouping() {
  const choice = param("groups");
  const method = choice === "color" ? { by: "color" } : { k: choice };
  return { ...filters(), ...method, subject: param("subject") };
}

export const chosenGroup = () => ({ ...grouping(), id: param("group") });

/** Return the view for a link to a group that no longer exists. Rethrow any other error. */
export function handleMissingGroup(error) {
  if (!(error instanceof NotFoundError)) throw error;
  const href = linkWith({ view: "groups", group: null, zoom: null, aspect: null });
  const text = "The pictures were regrouped, or its pictures have left the catalog.";
  const link = element("a.button", { href }, "Show the current groups");
  return { results: notice("search", "This group is gone", text, link), bare: true };
}

function createRegroupButton() {
  async function regroupImages({ currentTarget: button }) {
    if (!confirm("Replace these groups with new ones? Bookmarks of them may stop working.")) return;
    button.disabled = true;
    try {
      await request("groups", grouping(), { method: "POST" });
      toast("The pictures were regrouped");
      dispatchEvent(new Event("regrouped"));
    } catch (error) {
      toastProblem(capitalized(error.message));
    }
    button.disabled = false;
  }
  const title = "New pictures join the nearest group. Regroup makes the groups again.";
  return element("button.button", { type: "button", title, onclick: regroupImages }, "Regroup");
}

function card({ id, name, total, colors, images }) {
  const href = linkWith({ group: id });
  return element(
    "li.group",
    {},
    element("a.mosaic", { href, tabindex: -1, "aria-hidden": true }, images.map(thumbnail)),
    paletteBar(colors),
    element(
      "a.label",
      { href },
      element("h2", {}, capitalized(name)),
      element("span", {}, counted(total, "picture")),
    ),
  );
}

async function allGroups(signal) {
  const { groups, ungrouped, notes = [] } = await get("groups", grouping(), signal);
  if (ungrouped) {
    const verb = ungrouped === 1 ? "is" : "are";
    notes.push(`${counted(ungrouped, "fully transparent picture")} ${verb} in no group.`);
  }
  const canRegroup = status.editable && groups.length > 0 && param("groups") !== "color";
  return {
    title: "Groups",
    notes,
    intro: element(
      "div.title-row",
      {},
      heading("Groups", counted(groups.length, "group")),
      canRegroup && createRegroupButton(),
    ),
    results: groups.length
      ? element("ul.groups", {}, groups.map(card))
      : nothingFound("No groups here"),
  };
}

async function oneGroup(signal) {
  const group = await pagedListing("group", chosenGroup(), signal);
  const { name, total, revision } = group;
  const title = capitalized(name);
  const intro = element(
    "section.group-intro",
    {},
    backLink("All groups", { group: null }),
    heading(title, `${counted(total, "picture")}, most typical first`),
    element(
      "a.button",
      { href: linkWith({ view: "wall" }), "aria-label": "As a wall" },
      icon("wall"),
      element("span", {}, "As a wall"),
    ),
    downloadMenu("group", { ...chosenGroup(), revision }, total),
    paletteBar(group.colors),
  );
  return { title, intro, results: new PictureGrid(group), bare: true };
}

export const groups = (signal) =>
  param("group") ? oneGroup(signal).catch(handleMissingGroup) : allGroups(signal);
