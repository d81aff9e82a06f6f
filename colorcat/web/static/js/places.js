// Where the visitor is in a view: how far down, and what has the focus.

import { remember, viewQuery } from "./route.js";

const REMEMBER_AFTER_MS = 200;

const main = document.querySelector("main");
const lastPlaces = new Map();

/** The grid and the wall describe their own place, in terms that outlast a change of size. */
const keeper = () => main.querySelector("picture-grid, color-wall");

export function currentPlace() {
  const link = main.contains(document.activeElement) ? document.activeElement.href : null;
  return { scroll: scrollY, link, ...keeper()?.place };
}

/** Return the place that the history entry asks for, if any. */
export const wantedPlace = () =>
  history.state?.place ?? (history.state?.returning ? lastPlaces.get(viewQuery()) : null);

export function returnTo(place) {
  scrollTo(0, place?.scroll ?? 0);
  if (keeper()) return keeper().returnTo(place ?? {});
  const links = [...main.querySelectorAll("a:not([tabindex])")];
  links.find((link) => link.href === place?.link)?.focus({ preventScroll: true });
}

/** If what had the focus is gone, give it to the view's heading. */
export function keepFocus() {
  const focused = document.activeElement;
  if (focused !== document.body && focused.checkVisibility()) return;
  main.querySelector("h1, .notice h2")?.focus({ preventScroll: true });
}

/** When the cards of the groups fall into other rows, the top one stays where it was. */
function holdTopCard() {
  const topOf = (card) => card.getBoundingClientRect().top;
  let [card, top, width, placedAt] = [null, 0, innerWidth, null];
  addEventListener("scroll", () => {
    if (scrollY === placedAt) return;
    card = scrollY ? [...main.querySelectorAll(".group")].find((each) => topOf(each) >= 0) : null;
    top = card && topOf(card);
  });
  addEventListener("resize", () => {
    if (innerWidth !== width && card?.isConnected) scrollBy(0, topOf(card) - top);
    [width, placedAt] = [innerWidth, scrollY];
  });
}

export function rememberPlaces() {
  holdTopCard();
  history.scrollRestoration = "manual";
  function rememberPlace() {
    if (main.ariaBusy === "true") return;
    const place = currentPlace();
    remember({ place });
    lastPlaces.set(viewQuery(), place);
  }
  let timer;
  addEventListener("leave", rememberPlace);
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(rememberPlace, REMEMBER_AFTER_MS);
  });
}
