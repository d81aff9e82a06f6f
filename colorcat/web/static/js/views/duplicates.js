// Sets of duplicates or bursts, each side by side. Nothing here deletes a file.

import { address, get } from "../api.js";
import { capitalized, counted, element, icon } from "../dom.js";
import { filters } from "../filters.js";
import { notice, nothingFound } from "../notices.js";
import { findNeighborId, fixedListing } from "../pages.js";
import { linkWith, param } from "../route.js";
import { status } from "../status.js";
import { detailsLink, thumbnail } from "../tile.js";
import { heading } from "./heading.js";

const SETS_PER_PAGE = 20;
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

function formatBytes(byteCount) {
  const exponent = Math.floor(Math.log10(byteCount || 1) / 3);
  const number = (byteCount / 1000 ** exponent).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${number} ${BYTE_UNITS[exponent]}`;
}

function createMember(image) {
  const size = `${image.width} × ${image.height} · ${formatBytes(image.file_size)}`;
  const linkAttributes = { href: detailsLink(image), "aria-label": `Details of ${image.name}` };
  return element(
    "li",
    {},
    // A crop to the tile would hide the differences.
    element("a", linkAttributes, thumbnail({ ...image, cropped: false })),
    element(
      "p.verdict",
      {},
      !image.removable && element("mark", {}, "Keep"),
      capitalized(image.differences.join(", ")),
    ),
    element("p", {}, size),
    element("p", {}, element("bdi", {}, image.path)),
  );
}

function createSet({ total, images }) {
  const omittedCount = total - images.length;
  return element(
    "ul.duplicate-set",
    { "aria-label": `Versions of ${images[0].name}` },
    images.map(createMember),
    omittedCount && element("li", {}, `and ${counted(omittedCount, "more file")}`),
  );
}

class DuplicateSets extends HTMLElement {
  #listing;

  constructor(sets) {
    super();
    this.#listing = fixedListing(sets.flatMap(({ images }) => images));
    this.append(...sets.map(createSet));
  }

  findNeighborId(id, step) {
    return findNeighborId(this.#listing, id, step);
  }
}

customElements.define("duplicate-sets", DuplicateSets);

function createPageLinks(offset, total) {
  const end = Math.min(offset + SETS_PER_PAGE, total);
  const createLink = (label, target) =>
    element("a.button", { href: linkWith({ offset: target || null }) }, label);
  return element(
    "div.page-links",
    {},
    offset > 0 && createLink("Previous sets", Math.max(offset - SETS_PER_PAGE, 0)),
    `${(offset + 1).toLocaleString("en")} to ${end.toLocaleString("en")} of ${counted(total, "set")}`,
    end < total && createLink("Next sets", end),
  );
}

function createExportLink(values) {
  const attributes = {
    href: address("duplicates", { ...values, download: "paths" }),
    download: "",
    title: "A list of the files that are not marked Keep. Nothing is deleted.",
  };
  return element("a.button", attributes, icon("download"), "Paths of the others");
}

export async function buildDuplicatesView(signal) {
  const values = { ...filters(), bursts: param("bursts") };
  const offset = Number(param("offset"));
  const response = await get("duplicates", { ...values, offset, limit: SETS_PER_PAGE }, signal);
  const { sets, total, removable, uncompared, revision, notes = [] } = response;
  const title = values.bursts ? "Bursts" : "Duplicates";
  if (uncompared) {
    const command = status.index_command.replace(" FOLDER", "");
    notes.push(`${counted(uncompared, "picture")} can be compared only after you run: ${command}`);
  }
  if (!total) {
    const text = values.bursts
      ? "No shots of one scene were taken within seconds."
      : "No picture has a copy or an edited version.";
    const results = nothingFound(`No ${title.toLowerCase()}`, text);
    return { title, intro: heading(title), notes, results };
  }
  const others = `${counted(removable, "file")} (${formatBytes(response.removable_bytes)})`;
  const summary = `${counted(total, "set")}, with ${others} not marked Keep. Nothing is deleted.`;
  const firstPageLink = element("a.button", { href: linkWith({ offset: null }) }, "First sets");
  const results = sets.length
    ? [new DuplicateSets(sets), total > sets.length && createPageLinks(offset, total)]
    : notice("search", "No more sets", "There are fewer sets now.", firstPageLink);
  const download = createExportLink({ ...values, revision });
  return { title, intro: heading(title, summary), notes, results, download };
}
