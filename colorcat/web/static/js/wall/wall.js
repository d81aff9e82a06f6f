// The wall of pictures, which can be zoomed and dragged.

import { clamp, counted, element, icon } from "../dom.js";
import { findNeighborId, fixedListing } from "../pages.js";
import { go, remember, viewQuery } from "../route.js";
import { detailsLink } from "../tile.js";
import { Camera } from "./camera.js";
import { watchGestures } from "./gestures.js";
import { Mosaic } from "./mosaic.js";
import { readViewpoint, writeViewpoint } from "./viewpoint.js";

const STEP = 1.6;
const MARGIN = 20;
const LEAST_SHARE_OF_SCREEN = 0.6;
// A wheel or a pinch may still be moving from the wall before.
const SETTLE_MS = 400;
const SAVE_DELAY_MS = 200; // Browsers limit the rate of history updates.

/** Return the room that a wall has under this much of the page. */
export const wallHeight = (top) =>
  Math.max(innerHeight - top - MARGIN, innerHeight * LEAST_SHARE_OF_SCREEN);

export class ColorWall extends HTMLElement {
  #wall;
  #camera;
  #mosaic;
  #linkInto;
  #outerLink;
  #viewQuery = viewQuery();
  #saveTimer;
  #cursor = element("div.cursor", { hidden: "" }, element("bdi", { role: "status" }));
  #deeper = element("a.pill.deeper", { hidden: "" });
  #current = 0;
  #frame;
  #shownAt;
  #listeners;

  /** `linkInto` gives the link to all the pictures that a region of a sampled wall stands for. */
  constructor(wall, sketch, linkInto, outerLink) {
    super();
    this.#wall = wall;
    this.#linkInto = linkInto;
    this.#outerLink = outerLink;
    this.#camera = new Camera(wall.columns, Math.ceil(wall.images.length / wall.columns));
    this.#mosaic = new Mosaic(wall.images, sketch, this.#camera);
    const button = (label, name, factor) =>
      element(
        "button.button.square",
        { type: "button", "aria-label": label, title: label, onclick: () => this.#zoom(factor) },
        icon(name),
      );
    const buttons = element(
      "div.zoom",
      {},
      button("Zoom in", "plus", STEP),
      button("Zoom out", "minus", 1 / STEP),
    );
    this.append(this.#mosaic.canvas, this.#cursor, this.#deeper, buttons);
    this.#listen(this.#mosaic.canvas);
  }

  connectedCallback() {
    this.#shownAt = performance.now();
    this.#listeners = new AbortController();
    const options = { signal: this.#listeners.signal };
    addEventListener("resize", () => this.#measure(), options);
    addEventListener("route", () => this.#scheduleSave(), options);
  }

  disconnectedCallback() {
    this.#listeners.abort();
    clearTimeout(this.#saveTimer);
  }

  get place() {
    const { x, y, zoom } = this.#camera;
    const index = this.#getTileIndex(Math.floor(x), Math.floor(y));
    const [column, row] = this.#camera.cellOf(index);
    const camera = { imageId: this.#wall.images[index].id, dx: x - column, dy: y - row, zoom };
    return { camera, hasFocus: this.contains(document.activeElement) };
  }

  returnTo({ camera = readViewpoint(), hasFocus }) {
    const ownIndex = this.#wall.images.findIndex((image) => image.id === camera?.imageId);
    const index = ownIndex < 0 ? this.#wall.anchor_index : ownIndex;
    if (camera && index !== null) {
      const [column, row] = this.#camera.cellOf(index);
      Object.assign(this.#camera, { x: column + camera.dx, y: row + camera.dy, zoom: camera.zoom });
    }
    this.#measure();
    if (hasFocus) this.#mosaic.canvas.focus({ preventScroll: true });
  }

  findNeighborId(id, step) {
    return findNeighborId(fixedListing(this.#wall.images), id, step);
  }

  /** Return the index of a cell's image. The empty cells of the last row give the one above. */
  #getTileIndex(column, row) {
    const { columns, images } = this.#wall;
    const index = row * columns + column;
    return clamp(index < images.length ? index : index - columns, 0, images.length - 1);
  }

  #scheduleSave() {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = setTimeout(() => {
      if (viewQuery() !== this.#viewQuery) return; // Another view is loading.
      const { place } = this;
      remember({ place });
      writeViewpoint(place.camera);
    }, SAVE_DELAY_MS);
  }

  #listen(canvas) {
    Object.assign(canvas, { tabIndex: 0, role: "application" });
    canvas.ariaLabel = "The wall. Arrows move, plus and minus zoom, and Enter opens a picture.";
    watchGestures(canvas, {
      onPan: (right, down) => this.#move(() => this.#camera.panBy(right, down)),
      onZoom: (...how) => performance.now() - this.#shownAt > SETTLE_MS && this.#zoom(...how),
      onTap: (left, top) => this.#pointAt(left, top) && this.#open(),
    });
    canvas.addEventListener(
      "pointermove",
      (event) => event.buttons || this.#pointAt(event.offsetX, event.offsetY),
    );
    canvas.addEventListener("pointerleave", () => (this.#cursor.hidden = true));
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
  }

  #measure() {
    const height = wallHeight(this.getBoundingClientRect().top + scrollY);
    this.style.height = `${height}px`;
    Object.assign(this.#camera, { width: this.clientWidth, height });
    this.#move(() => this.#camera.zoomBy(1));
  }

  #zoom(factor, left, top) {
    if (factor > 1 && this.#camera.isClosest && !this.#deeper.hidden) this.#deeper.click();
    else if (factor < 1 && this.#camera.zoom === 1 && this.#outerLink) {
      go(this.#outerLink, { returning: true });
    } else this.#move(() => this.#camera.zoomBy(factor, left, top));
  }

  #move(change) {
    change();
    this.#placeCursor();
    this.#offerTheRest();
    this.#scheduleSave();
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#mosaic.draw());
  }

  #offerTheRest() {
    const { total, images } = this.#wall;
    const { left, top, right, bottom } = this.#camera.region;
    const [width, height] = [right - left, bottom - top];
    const cells = width * height;
    const center = this.#getTileIndex(left + Math.floor(width / 2), top + Math.floor(height / 2));
    this.#deeper.hidden = total === images.length || cells > images.length / 2;
    this.#deeper.href = this.#linkInto(`${width}x${height}@${images[center].id}`);
    const about = Number(((cells * total) / images.length).toPrecision(2));
    this.#deeper.textContent = `Show all here, about ${counted(Math.round(about), "picture")}`;
  }

  /** Put the cursor on the picture at a point of the screen, and say whether there is one. */
  #pointAt(left, top) {
    const [column, row] = this.#camera.toWall(left, top).map(Math.floor);
    const index = row * this.#wall.columns + column;
    const isPicture = column >= 0 && column < this.#wall.columns && index in this.#wall.images;
    if (isPicture) this.#current = index;
    this.#cursor.hidden = !isPicture;
    this.#placeCursor();
    return isPicture;
  }

  #placeCursor() {
    const [left, top] = this.#camera.toScreen(...this.#camera.cellOf(this.#current));
    const size = `${this.#camera.cellSize}px`;
    Object.assign(this.#cursor.style, {
      translate: `${left}px ${top}px`,
      width: size,
      height: size,
    });
    const { name } = this.#wall.images[this.#current];
    if (this.#cursor.textContent !== name) this.#cursor.firstChild.textContent = name;
  }

  #open() {
    go(detailsLink(this.#wall.images[this.#current]));
  }

  #onKey(event) {
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    const { columns, images } = this.#wall;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const factor = { "+": STEP, "=": STEP, "-": 1 / STEP }[event.key];
    const cell = () => this.#camera.cellOf(this.#current);
    if (step) {
      this.#current = clamp(this.#current + step, 0, images.length - 1);
      this.#move(() => this.#camera.reveal(...cell()));
    } else if (factor) this.#zoom(factor, ...this.#camera.toScreen(...cell()));
    else if (event.key === "Enter" || event.key === " ") this.#open();
    else return;
    this.#cursor.hidden = false;
    event.preventDefault();
  }
}

customElements.define("color-wall", ColorWall);
