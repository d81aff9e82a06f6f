// A long listing, fetched a page at a time. Only the latest pages stay in memory.

import { get } from "./api.js";

const PAGE_SIZE = 100;
const PAGES_KEPT = 20;

/** Return a listing whose pictures are all at hand. */
export const fixedListing = (images) => ({
  total: images.length,
  at: (index) => images[index],
  findIndex: (id) => images.findIndex((image) => image.id === id),
});

/** Return the first page's fields, and `at`, which gives a picture or the promise of its page. */
export async function pagedListing(path, values, signal) {
  const first = await get(path, { ...values, limit: PAGE_SIZE }, signal);
  const pages = new Map([[0, first.images]]);

  async function load(number) {
    // Naming the revision keeps the order still while an indexer adds pictures.
    const range = { offset: number * PAGE_SIZE, limit: PAGE_SIZE, revision: first.revision };
    try {
      pages.set(number, (await get(path, { ...values, ...range })).images);
    } catch (error) {
      pages.delete(number);
      throw error;
    }
    if (pages.size > PAGES_KEPT) pages.delete(pages.keys().next().value);
  }

  function at(index) {
    const number = Math.floor(index / PAGE_SIZE);
    if (!pages.has(number)) pages.set(number, load(number));
    const page = pages.get(number);
    return page instanceof Promise ? page : page[index % PAGE_SIZE];
  }

  /** Return the index of an image on a loaded page, or -1. */
  function findIndex(id) {
    for (const [number, page] of pages) {
      const index = page instanceof Promise ? -1 : page.findIndex((image) => image.id === id);
      if (index >= 0) return number * PAGE_SIZE + index;
    }
    return -1;
  }

  return { ...first, at, findIndex };
}

/** Return the id that is `step` positions from `id` in a listing, if there is one. */
export async function findNeighborId(listing, id, step) {
  const index = listing.findIndex(id);
  if (index < 0 || index + step < 0 || index + step >= listing.total) return undefined;
  return (await idsIn(listing, index + step, index + step + 1))[0];
}

/** Return the ids of a stretch of a listing, fetching the pages that it crosses. */
export async function idsIn(listing, start, end) {
  const ids = [];
  for (let index = start; index < end; index++) {
    await listing.at(index);
    ids.push(listing.at(index).id);
  }
  return ids;
}
