import { capitalized, counted } from "../dom.js";
import { downloadMenu } from "../downloads.js";
import { filters, filtersInWords } from "../filters.js";
import { PictureGrid } from "../grid.js";
import { nothingFound } from "../notices.js";
import { pagedListing } from "../pages.js";
import { param } from "../route.js";
import { heading } from "./heading.js";

export async function browse(signal) {
  const values = { ...filters(), sort: param("sort") };
  const listing = await pagedListing("images", values, signal);
  const { total, revision, notes } = listing;
  const title = capitalized(filtersInWords() || "Catalog");
  const intro = heading(title, counted(total, "picture"));
  if (!total) return { title, intro, notes, results: nothingFound("No pictures here") };
  const download = downloadMenu("images", { ...values, revision }, total);
  return { title, intro, notes, results: new PictureGrid(listing), download };
}
