// Calls to the JSON API, which docs/gallery.md describes.

import { query } from "./route.js";
import { getSessionKey } from "./session.js";

export class OfflineError extends Error {
  message = "The gallery’s server is not answering.";
}

export class UnauthorizedError extends Error {}

export class NotFoundError extends Error {}

export const address = (path, values = {}) =>
  `api/${path}${query({ ...values, key: getSessionKey() })}`;

export async function request(path, values, options = {}) {
  const response = await fetch(address(path, values), options).catch((error) => {
    if (options.signal?.aborted) throw error;
    dispatchEvent(new Event("disconnected"));
    throw new OfflineError();
  });
  if (response.status === 401) throw new UnauthorizedError("This browser is not signed in.");
  if (response.status === 404) throw new NotFoundError((await response.json()).error);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const get = async (path, values, signal) => (await request(path, values, { signal })).json();

/** Return the palette of an image, a palette file or a text. */
export async function readPalette(body, signal) {
  const options = { method: "POST", body, signal };
  return (await request("palettes", { name: body.name }, options)).json();
}

// The content in the address makes the browser ask again once a file has been indexed anew.
export const thumbnailOf = ({ id, content }) => address(`images/${id}/thumbnail`, { v: content });

let choices;

/** Return what the filters and the picker offer, asking for it once. */
export async function getChoices() {
  return (choices ??= await get("choices"));
}
