// A camera position relative to an image, which stays valid when the wall is laid out again.
// A viewpoint is {imageId, dx, dy, zoom}, where dx and dy are offsets from the image's cell.

import { param, query } from "../route.js";

export function readViewpoint() {
  if (!param("at")) return null;
  const [imageId, dx, dy, zoom] = param("at").split("_").map(Number);
  return [imageId, dx, dy, zoom].every(Number.isFinite) ? { imageId, dx, dy, zoom } : null;
}

/** Update the URL without a history entry or a route event. */
export function writeViewpoint({ imageId, dx, dy, zoom }) {
  const numbers = [dx, dy, zoom].map((number) => number.toFixed(2));
  const at = zoom > 1 ? [imageId, ...numbers].join("_") : null;
  history.replaceState(history.state, "", `./${query({ at }, location.search)}`);
}
