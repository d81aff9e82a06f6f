// Which part of the wall is in sight. The wall is measured in cells, and the screen in CSS pixels.

import { clamp } from "../dom.js";

const LARGEST_CELL = 260;

export class Camera {
  zoom = 1; // At 1, the whole wall fits.
  width = 1;
  height = 1;

  constructor(columns, rows) {
    Object.assign(this, { columns, rows, x: columns / 2, y: rows / 2 });
  }

  get cellSize() {
    return this.zoom * Math.min(this.width / this.columns, this.height / this.rows, LARGEST_CELL);
  }

  get isClosest() {
    return this.cellSize > LARGEST_CELL - 1;
  }

  /** The cells that are at least partly in sight. `right` and `bottom` lie just past them. */
  get region() {
    const [left, top] = this.toWall(0, 0).map(Math.floor);
    const [right, bottom] = this.toWall(this.width, this.height).map(Math.ceil);
    return {
      left: Math.max(left, 0),
      top: Math.max(top, 0),
      right: Math.min(right, this.columns),
      bottom: Math.min(bottom, this.rows),
    };
  }

  /** Return the column and row of a picture, which are counted row by row. */
  cellOf(index) {
    return [index % this.columns, Math.floor(index / this.columns)];
  }

  toWall(left, top) {
    const size = this.cellSize;
    return [this.x + (left - this.width / 2) / size, this.y + (top - this.height / 2) / size];
  }

  toScreen(x, y) {
    const size = this.cellSize;
    return [this.width / 2 + (x - this.x) * size, this.height / 2 + (y - this.y) * size];
  }

  /** Zoom about a point of the screen, which stays where it is. */
  zoomBy(factor, left = this.width / 2, top = this.height / 2) {
    const point = this.toWall(left, top);
    this.zoom = Math.max(1, this.zoom * Math.min(factor, LARGEST_CELL / this.cellSize));
    const [movedLeft, movedTop] = this.toScreen(...point);
    this.panBy(left - movedLeft, top - movedTop);
  }

  panBy(right, down) {
    const size = this.cellSize;
    const inside = (center, screen, cells) => {
      const half = Math.min(screen / size, cells) / 2;
      return clamp(center, half, cells - half);
    };
    this.x = inside(this.x - right / size, this.width, this.columns);
    this.y = inside(this.y - down / size, this.height, this.rows);
  }

  /** Pan no more than it takes to see the whole of a cell. */
  reveal(column, row) {
    const [left, top] = this.toScreen(column, row);
    const step = (start, screen) => clamp(start, 0, screen - this.cellSize) - start;
    this.panBy(step(left, this.width), step(top, this.height));
  }
}
