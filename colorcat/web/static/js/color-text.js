// Reading typed or pasted text. The search box and the page share this, so they find the same colors.

import { get, readPalette } from "./api.js";

// More colors than this at once, as from "Copy all", are a palette to match and not a search.
const MAX_SEARCH_COLORS = 5;

const toColorKey = (colors) => [...new Set(colors.map(({ hex }) => hex))].toSorted().join();

const needsSearch = ({ wanted, without, moods, without_moods }) =>
  [...without, ...moods, ...without_moods].length > 0 || wanted.some((term) => term.place);

/** Equal weights mean that the text gave none. */
function formatTerms(colors) {
  const hasWeights = colors.some(({ weight }) => Math.abs(weight - colors[0].weight) > 0.001);
  return colors.map(({ hex, weight }) => (hasWeights ? `${hex}:${100 * weight}%` : hex));
}

/**
 * Return `{palette, terms}`, of which at least one is set. `palette` is missing if `text` has a
 * mood, region or exclusion, and `terms` if it is a long list of colors.
 */
export async function parseColorText(text, signal) {
  const [paletteResult, termsResult] = await Promise.allSettled([
    readPalette(text, signal),
    get("terms", { term: text }, signal),
  ]);
  const { palette, colors } = paletteResult.value ?? {};
  const terms = termsResult.value;
  if (!palette && !terms) throw (text.includes("\n") ? paletteResult : termsResult).reason;
  if (!palette || (terms && needsSearch(terms))) return { terms };
  if (colors.length > MAX_SEARCH_COLORS) return { palette };
  if (terms && toColorKey(terms.wanted) === toColorKey(colors)) return { palette, terms };
  // Only the palette parser reads documents such as CSS, JSON and tables.
  return { palette, terms: await get("terms", { term: formatTerms(colors) }, signal) };
}
