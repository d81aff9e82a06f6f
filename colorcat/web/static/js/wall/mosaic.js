// Painting the wall. It starts as the server's sketch, which needs no file to be read. Thumbnails
// then take its place, from the middle of the screen outward.

import { get, thumbnailOf } from "../api.js";
import { element } from "../dom.js";

const SMALL = 64; // pixels a side, as the server makes them
const SKETCH_UP_TO = 12; // A cell of this many CSS pixels gains little from a thumbnail.
const SMALL_UP_TO = 96; // in device pixels
const SMALL_AT_ONCE = 24;
const REQUESTS_AT_ONCE = 3; // The server draws four pictures at a time, and the details need one.
const BEHIND_TRANSPARENCY = "#b4b4b4";

function paintSquare(context, picture, left, top, size) {
  const side = Math.min(picture.width, picture.height);
  const middle = [(picture.width - side) / 2, (picture.height - side) / 2, side, side];
  context.fillStyle = BEHIND_TRANSPARENCY;
  context.fillRect(left, top, size, size);
  context.drawImage(picture, ...middle, left, top, size, size);
}

export async function decoded(src) {
  const picture = Object.assign(new Image(), { src });
  await picture.decode();
  return picture;
}

export class Mosaic {
  canvas = element("canvas");
  #screen = this.canvas.getContext("2d");
  #whole; // the whole wall, with small cells
  #images;
  #camera;
  #askedSmall = new Set();
  #large = new Map(); // for the cells in sight; null until it arrives
  #isLarge = false;
  #queue = [];
  #loading = 0;

  constructor(images, sketch, camera) {
    this.#images = images;
    this.#camera = camera;
    const [width, height] = [camera.columns * SMALL, camera.rows * SMALL];
    this.#whole = element("canvas", { width, height }).getContext("2d");
    this.#whole.imageSmoothingQuality = "medium";
    this.#whole.drawImage(sketch, 0, 0, width, height);
    const lastRow = images.length - (camera.rows - 1) * camera.columns;
    this.#whole.clearRect(lastRow * SMALL, height - SMALL, width, SMALL);
  }

  draw() {
    const { width, height, cellSize, columns, rows } = this.#camera;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    const size = cellSize * devicePixelRatio;
    this.#screen.imageSmoothingQuality = "medium";
    this.#screen.drawImage(this.#whole.canvas, ...this.#corner(0), columns * size, rows * size);

    const isLarge = (this.#isLarge = size > SMALL_UP_TO);
    const cells = cellSize > SKETCH_UP_TO ? this.#cellsInSight() : [];
    const kept = new Set(isLarge ? cells : []);
    for (const [index, picture] of this.#large) {
      if (!kept.has(index)) this.#large.delete(index);
      else if (picture) this.#paint(index, picture);
    }
    const asked = isLarge ? this.#large : this.#askedSmall;
    this.#queue = cells.filter((index) => !asked.has(index));
    this.#loadMore();
  }

  /** Return the positions of the pictures in sight, those nearest to the middle last. */
  #cellsInSight() {
    const { region, columns, x, y } = this.#camera;
    const cells = [];
    for (let row = region.top; row < region.bottom; row++) {
      for (let column = region.left; column < region.right; column++) {
        cells.push([Math.hypot(column + 0.5 - x, row + 0.5 - y), row * columns + column]);
      }
    }
    const indexes = cells.sort(([a], [b]) => b - a).map(([, index]) => index);
    return indexes.filter((index) => index < this.#images.length);
  }

  #loadMore() {
    while (this.#loading < REQUESTS_AT_ONCE && this.#queue.length && this.canvas.isConnected) {
      this.#loading++;
      const load = this.#isLarge
        ? this.#loadLarge(this.#queue.pop())
        : this.#loadSmall(this.#queue.splice(-SMALL_AT_ONCE));
      load
        .catch(() => {}) // A picture that is out of reach keeps its sketch.
        .finally(() => {
          this.#loading--;
          this.#loadMore();
        });
    }
    this.canvas.ariaBusy = this.#loading > 0;
  }

  async #loadSmall(indexes) {
    for (const index of indexes) this.#askedSmall.add(index);
    const { tiles } = await get("tiles", { id: indexes.map((index) => this.#images[index].id) });
    const show = async (index) => {
      const tile = tiles[this.#images[index].id];
      if (tile) this.#keep(index, await decoded(tile));
    };
    await Promise.all(indexes.map(show));
  }

  async #loadLarge(index) {
    this.#large.set(index, null);
    const picture = await decoded(thumbnailOf(this.#images[index]));
    if (this.#large.has(index)) this.#large.set(index, picture);
    this.#askedSmall.add(index);
    this.#keep(index, picture);
  }

  #keep(index, picture) {
    const [column, row] = this.#camera.cellOf(index);
    paintSquare(this.#whole, picture, column * SMALL, row * SMALL, SMALL);
    this.#paint(index, this.#large.get(index) ?? picture);
  }

  #paint(index, picture) {
    const [left, top] = this.#corner(index).map(Math.round);
    paintSquare(
      this.#screen,
      picture,
      left,
      top,
      Math.ceil(this.#camera.cellSize * devicePixelRatio),
    );
  }

  #corner(index) {
    const corner = this.#camera.toScreen(...this.#camera.cellOf(index));
    return corner.map((pixels) => pixels * devicePixelRatio);
  }
}
