import { get } from "../api.js";
import { byId, capitalized, counted, element } from "../dom.js";
import { downloadMenu } from "../downloads.js";
import { filters, filtersInWords } from "../filters.js";
import { nothingFound } from "../notices.js";
import { linkWith, param, params } from "../route.js";
import { decoded } from "../wall/mosaic.js";
import { readViewpoint } from "../wall/viewpoint.js";
import { ColorWall, wallHeight } from "../wall/wall.js";
import { chosenGroup, handleMissingGroup } from "./groups.js";
import { backLink, heading } from "./heading.js";

// The height of what will stand above the wall. On a phone the toolbar has two rows.
const usualTop = () => (innerWidth < 720 ? 230 : 190);

export const wall = (signal, place) => buildWall(signal, place).catch(handleMissingGroup);

async function buildWall(signal, place) {
  const zoom = params("zoom");
  // A zoomed region is one of a wall of a certain shape, so its link keeps the shape.
  const fitting = (byId("results").clientWidth / wallHeight(usualTop())).toFixed(2);
  const aspect = (zoom.length && param("aspect")) || fitting;
  const values = { ...(param("group") ? chosenGroup() : filters()), zoom, aspect };
  const viewpoint = place?.camera ?? readViewpoint();
  const found = await get("wall", { ...values, anchor: viewpoint?.imageId }, signal);
  const title = capitalized(found.name ?? (filtersInWords() || "Wall"));
  if (!found.images.length) {
    return { title, intro: heading(title), results: nothingFound("No pictures here") };
  }

  const sketch = await decoded(found.sketch);
  const linkInto = (region) => linkWith({ zoom: [...zoom, region], aspect });
  const all = counted(found.total, "picture");
  const isSample = found.images.length < found.total;
  const note = isSample
    ? `${found.images.length.toLocaleString("en")} of ${all}. Zoom in for the rest.`
    : all;
  const back = zoom.length
    ? backLink("Zoom out to the wall before", {
        zoom: zoom.slice(0, -1),
        aspect: zoom[1] && aspect,
      })
    : found.name && backLink("Back to the group", { view: "groups" });
  const download = downloadMenu("wall", { ...values, revision: found.revision }, found.total);
  // A group's wall has no toolbar: other filters would make other groups.
  const bare = Boolean(found.name);
  return {
    title,
    intro: element("section.group-intro", {}, back, heading(title, note), bare && download),
    notes: found.notes,
    results: new ColorWall(found, sketch, linkInto, zoom.length ? back.href : null),
    ...(bare ? { bare } : { download }),
  };
}
