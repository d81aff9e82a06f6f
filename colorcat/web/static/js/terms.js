// A search as the picker edits it, in the form that the server reads it into.

import { sharesOf, sum } from "./share-bar.js";

const NEW_SHARE = 0.2;

export const NO_TERMS = { wanted: [], without: [], moods: [], without_moods: [] };

const written = ({ color, share, place }) =>
  color + (share ? `:${Math.max(1, Math.round(share * 100))}` : "") + (place ? `@${place}` : "");

/** Return the parameters of the URL and of the API. */
export const valuesOf = ({ wanted, without, moods, without_moods }) => ({
  term: [...moods, ...wanted.map(written)],
  without: [...without_moods, ...without.map(written)],
});

/** Add a color. If the others have shares, it gets one too, and they shrink to make room. */
function withColor(terms, added) {
  const at = terms.findIndex((term) => term.hex === added.hex && term.place === added.place);
  if (at >= 0 && !added.share) return terms;
  const others = terms.filter((_, index) => index !== at);
  if (!added.share && others.every((term) => term.share === null)) return [...others, added];
  const share = added.share ?? NEW_SHARE;
  const shares = sharesOf(others);
  const scale = Math.min(1, (100 * (1 - share)) / sum(shares));
  const shrunk = (term, index) => ({
    ...term,
    share: Math.max(1, Math.floor(shares[index] * scale)) / 100,
  });
  return others.map(shrunk).toSpliced(at < 0 ? others.length : at, 0, { ...added, share });
}

/** Add colors that were typed together. As the first, they keep the shares that they were given. */
export const withColors = (terms, added) => (terms.length ? added.reduce(withColor, terms) : added);
