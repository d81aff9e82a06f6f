// A bar of colors with a handle after each. What lies past the last handle may be any color.

import { clamp, element } from "./dom.js";

const LEAST = 2;
const HANDLE_WIDTH = 24;
const KEY_STEPS = { ArrowLeft: -5, ArrowDown: -5, ArrowRight: 5, ArrowUp: 5 };

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Return whole percentages. The colors without a share divide what the others leave. */
export function sharesOf(terms) {
  const given = terms.map((term) => Math.round(term.share * 100));
  let open = given.filter((share) => !share).length;
  let rest = 100 - sum(given);
  return given.map((share) => {
    if (share) return share;
    const part = Math.max(1, Math.round(rest / open--));
    rest -= part;
    return part;
  });
}

/** `onMove` gets the shares while a handle moves, and `onSettle` when it is let go. */
export function shareBar(terms, { onMove, onSettle }) {
  const shares = sharesOf(terms);
  const parts = terms.map((term) => element("div.part", { style: { background: term.hex } }));
  const handles = terms.map(handle);
  const rest = element("div.rest", {}, terms.length ? "any color" : "Your colors go here");
  const bar = element("div.share-bar", {}, element("div.parts", {}, parts, rest), handles);

  function layOut() {
    let start = "0px";
    shares.forEach((share, index) => {
      // A small share is drawn wider, so that no handle covers another.
      const apart = `max(${sum(shares.slice(0, index + 1))}%, ${start} + ${HANDLE_WIDTH}px)`;
      const end = `min(${apart}, 100% - ${(shares.length - 1 - index) * HANDLE_WIDTH}px)`;
      parts[index].style.width = `calc(${end} - ${start})`;
      handles[index].style.left = start = end;
      handles[index].ariaValueNow = share;
      handles[index].ariaValueText = `${share}%`;
    });
    rest.classList.toggle("narrow", sum(shares) > 80);
  }

  /** Give a color a new share, at the cost of its right-hand neighbor. */
  function resize(index, share) {
    const isLast = index === shares.length - 1;
    const room = shares[index] + (isLast ? 100 - sum(shares) : shares[index + 1]);
    shares[index] = clamp(
      Math.round(share),
      Math.min(LEAST, room - 1),
      isLast ? room : room - LEAST,
    );
    if (!isLast) shares[index + 1] = room - shares[index];
    layOut();
    onMove(shares);
  }

  function handle(term, index) {
    let moved = false;
    const settle = () => {
      if (moved) onSettle(shares);
      moved = false;
    };
    return element("div.handle", {
      role: "slider",
      tabindex: 0,
      "aria-label": `Share of ${term.color}`,
      onpointerdown: (event) => event.target.setPointerCapture(event.pointerId),
      onpointermove(event) {
        if (!event.target.hasPointerCapture(event.pointerId)) return;
        const { left, width } = bar.getBoundingClientRect();
        resize(index, (100 * (event.clientX - left)) / width - sum(shares.slice(0, index)));
        moved = true;
      },
      onkeydown(event) {
        if (!KEY_STEPS[event.key] || event.altKey) return;
        event.preventDefault();
        resize(index, shares[index] + KEY_STEPS[event.key]);
        moved = true;
      },
      onlostpointercapture: settle,
      onkeyup: settle,
    });
  }

  layOut();
  return bar;
}
