import { get } from "../api.js";
import { PictureGrid } from "../grid.js";
import { notice } from "../notices.js";
import { fixedListing } from "../pages.js";
import { getSelectedIds } from "../selection.js";
import { heading } from "./heading.js";

/** A deselected image stays until the view is loaded again, so that a misclick can be undone. */
export async function buildSelectionView(signal) {
  const ids = getSelectedIds();
  const { images } = ids.length ? await get("selection", { id: ids }, signal) : { images: [] };
  const results = images.length
    ? new PictureGrid(fixedListing(images))
    : notice("image", "Nothing is selected", "Tick pictures in any view to collect them here.");
  const note = images.length > 0 && "Untick a picture to leave it out";
  return { title: "Selection", intro: heading("Selection", note), results, bare: true };
}
