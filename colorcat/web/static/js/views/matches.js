// The results of a query, closest first.

import { get } from "../api.js";
import { counted, element } from "../dom.js";
import { downloadMenu } from "../downloads.js";
import { filters } from "../filters.js";
import { PictureGrid } from "../grid.js";
import { fixedListing } from "../pages.js";
import { go, linkWith, param, remember } from "../route.js";

const FIRST_LIMIT = 120;
const MAX_LIMIT = 1000;
const QUALITY_LABELS = { close: "Close", related: "Related", filler: "Not close" };

function moreButton(limit) {
  const onclick = () => {
    remember({ place: { scroll: scrollY, tile: limit } });
    go(linkWith({ limit: Math.min(2 * limit, MAX_LIMIT) }), { replace: true });
  };
  return element("button.button.more", { type: "button", onclick }, "Show more");
}

/** Return the `results` and `download` of what `path` finds, and their `count`. */
export async function matches(path, values, signal) {
  const limit = Number(param("limit") ?? FIRST_LIMIT);
  const options = { subject: param("subject"), distinct: param("distinct"), limit };
  const asked = { ...values, ...filters(), ...options };
  const { images, notes } = await get(path, asked, signal);
  const count = images.length;
  if (!count) return { count, notes };
  const hasMore = count === limit && limit < MAX_LIMIT;
  if (!values.farthest) for (const image of images) image.closeness = QUALITY_LABELS[image.quality];
  const countText = `${count === limit ? "The first " : ""}${counted(count, "picture")}`;
  return {
    count,
    notes,
    results: [
      element("p.result-count", {}, countText),
      new PictureGrid(fixedListing(images)),
      hasMore && moreButton(limit),
    ],
    download: downloadMenu(path, asked, count),
  };
}
