// A grid of any length. Only the rows near the screen exist.

import { clamp, element } from "./dom.js";
import { findNeighborId, idsIn } from "./pages.js";
import { MAX_SELECTED, select } from "./selection.js";
import { tileContents } from "./tile.js";

const SPARE_ROWS = 2;
const SETTLE_MS = 50;
const RETRY_MS = 2000;
// Browsers cannot lay out a much taller element, so a longer grid scrolls faster instead.
const MAX_HEIGHT = 8_000_000;

export class PictureGrid extends HTMLElement {
  #listing;
  #list = element("ul.tiles", { "aria-label": "Pictures" });
  #cells = new Map();
  #columns = 1;
  #rowHeight = 1;
  #speed = 1;
  #current = 0; // the one tile that Tab stops at
  #wantsFocus = false;
  #top = null; // the picture at the top of the screen, and how much of its row is above that
  #placedAt; // where the grid itself last scrolled to
  #lastTicked = null;
  #loadTimer;
  #listeners;

  constructor(listing) {
    super();
    this.#listing = listing;
    this.append(this.#list);
    this.addEventListener("keydown", (event) => this.#onKey(event));
    this.addEventListener("click", (event) => event.target.matches(".tick") && this.#onTick(event));
    this.addEventListener("focusin", (event) => this.#makeCurrent(this.#indexOf(event.target)));
  }

  connectedCallback() {
    this.#listeners = new AbortController();
    const options = { signal: this.#listeners.signal, passive: true };
    addEventListener("scroll", () => this.#onScroll(), options);
    addEventListener("resize", () => this.#onResize(), options);
    this.#measure();
  }

  disconnectedCallback() {
    this.#listeners.abort();
    clearTimeout(this.#loadTimer);
  }

  get place() {
    this.#onScroll();
    return { top: this.#top, tile: this.contains(document.activeElement) ? this.#current : null };
  }

  /** Fetch the pictures of a place beforehand, so that the grid is never shown empty. */
  async prepare({ top }) {
    if (top?.index < this.#listing.total) await this.#listing.at(top.index);
  }

  findNeighborId(id, step) {
    return findNeighborId(this.#listing, id, step);
  }

  returnTo({ top = null, tile = null }) {
    if (top) {
      this.#scrollPast((Math.floor(top.index / this.#columns) + top.part) * this.#rowHeight);
      [this.#top, this.#placedAt] = [top, scrollY];
    }
    if (tile === null) this.#onScroll();
    else this.#focusTile(tile);
  }

  #focusTile(index) {
    this.#current = clamp(index, 0, this.#listing.total - 1);
    this.#wantsFocus = true;
    const top = Math.floor(this.#current / this.#columns) * this.#rowHeight;
    const covered = parseFloat(getComputedStyle(this).scrollMarginTop);
    const now = this.#rowsAbove();
    const wanted = clamp(now, top + this.#rowHeight - innerHeight, top - covered);
    if (wanted !== now) this.#scrollPast(wanted);
    this.#onScroll();
  }

  #scrollPast(height) {
    scrollBy(0, this.getBoundingClientRect().top + Math.min(height, height / this.#speed));
  }

  #onScroll() {
    // Through a whole resize the same picture stays on top, though rows start with others.
    if (scrollY !== this.#placedAt) {
      const rows = this.#rowsAbove() / this.#rowHeight;
      this.#top = rows > 0 ? { index: Math.floor(rows) * this.#columns, part: rows % 1 } : null;
      this.#placedAt = null;
    }
    this.#showRows();
  }

  #onResize() {
    const [columns, rowHeight] = [this.#columns, this.#rowHeight];
    this.#measure();
    if (columns === this.#columns && rowHeight === this.#rowHeight) this.#showRows();
    else this.returnTo({ top: this.#top });
  }

  #measure() {
    const probe = this.#list.appendChild(element("li.tile"));
    const style = getComputedStyle(this.#list);
    this.#columns = style.gridTemplateColumns.split(" ").length;
    this.#rowHeight = probe.getBoundingClientRect().height + parseFloat(style.rowGap);
    probe.remove();
    const height = Math.ceil(this.#listing.total / this.#columns) * this.#rowHeight;
    this.#speed = height > MAX_HEIGHT ? (height - innerHeight) / (MAX_HEIGHT - innerHeight) : 1;
    this.style.height = `${Math.min(height, MAX_HEIGHT)}px`;
  }

  /** Return the height of the rows that have scrolled off the top of the screen. */
  #rowsAbove() {
    const scrolled = -this.getBoundingClientRect().top;
    const inside = clamp(scrolled, 0, MAX_HEIGHT - innerHeight);
    return scrolled + inside * (this.#speed - 1);
  }

  #showRows() {
    const above = this.#rowsAbove();
    const firstRow = Math.max(0, Math.floor(above / this.#rowHeight) - SPARE_ROWS);
    const endRow = Math.max(1, Math.ceil((above + innerHeight) / this.#rowHeight) + SPARE_ROWS);
    const top = firstRow * this.#rowHeight - above - this.getBoundingClientRect().top;
    this.#list.style.top = `${top}px`;
    const [start, end] = [firstRow * this.#columns, endRow * this.#columns];
    const jumped = !this.#cells.has(start) && !this.#cells.has(end - 1) && this.#cells.size > 0;
    this.#keepCells(start, Math.min(end, this.#listing.total));
    if (!this.#cells.has(this.#current))
      this.#current = start && start + SPARE_ROWS * this.#columns;
    // Dragging the scroll bar passes pages that are not worth fetching.
    clearTimeout(this.#loadTimer);
    if (jumped) this.#loadTimer = setTimeout(() => this.#fillCells(), SETTLE_MS);
    else this.#fillCells();
  }

  #keepCells(start, end) {
    for (const [index, cell] of this.#cells) {
      if (index >= start && index < end) continue;
      cell.querySelector("img")?.removeAttribute("src"); // which cancels its download
      cell.remove();
      this.#cells.delete(index);
    }
    for (let index = end - 1, next = null; index >= start; next = this.#cells.get(index--)) {
      if (this.#cells.has(index)) continue;
      const place = { "aria-posinset": index + 1, "aria-setsize": this.#listing.total };
      this.#cells.set(index, this.#list.insertBefore(element("li.tile", place), next));
    }
  }

  #fillCells() {
    const awaited = new Set();
    for (const cell of this.#list.querySelectorAll(".tile:empty")) {
      const image = this.#listing.at(this.#indexOf(cell));
      if (image instanceof Promise) awaited.add(image);
      else if (image) cell.append(...tileContents(image));
    }
    const fillAgain = () => this.isConnected && this.#fillCells();
    const retry = () => {
      clearTimeout(this.#loadTimer);
      this.#loadTimer = setTimeout(fillAgain, RETRY_MS);
    };
    for (const page of awaited) page.then(fillAgain, retry);
    this.#makeCurrent(this.#current);
    const link = this.#cells.get(this.#current)?.querySelector(".picture");
    if (link && this.#wantsFocus) {
      this.#wantsFocus = false;
      link.focus({ preventScroll: true });
    }
  }

  #makeCurrent(index) {
    this.#current = index;
    const stops = (parent) => parent?.querySelectorAll(".picture, .expand, .tick") ?? [];
    for (const link of this.querySelectorAll("[tabindex='0']")) link.tabIndex = -1;
    for (const link of stops(this.#cells.get(index))) link.tabIndex = 0;
  }

  #indexOf(node) {
    return node.closest(".tile").ariaPosInSet - 1;
  }

  /** With Shift, everything from the last tick on goes the same way. */
  async #onTick({ target, shiftKey }) {
    const [index, isOn] = [this.#indexOf(target), target.checked];
    const other = shiftKey ? (this.#lastTicked ?? index) : index;
    this.#lastTicked = index;
    const start = Math.min(index, other);
    const end = Math.min(Math.max(index, other), start + MAX_SELECTED) + 1;
    select(await idsIn(this.#listing, start, end).catch(() => []), isOn);
  }

  #onKey(event) {
    if (event.altKey || event.metaKey) return;
    const screenful = this.#columns * Math.max(1, Math.floor(innerHeight / this.#rowHeight));
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columns,
      ArrowDown: this.#columns,
      PageUp: -screenful,
      PageDown: screenful,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    const pressed = { " ": !event.target.matches(".tick") && ".expand", x: ".tick" }[event.key];
    if (step) this.#focusTile(this.#current + step);
    else if (pressed) event.target.closest(".tile").querySelector(pressed).click();
    else return;
    event.preventDefault();
  }
}

customElements.define("picture-grid", PictureGrid);
