// Any image or palette as the query: chosen, dropped or pasted. The URL then holds its colors.

import { OfflineError, readPalette } from "./api.js";
import { parseColorText } from "./color-text.js";
import { byId } from "./dom.js";
import { hideToast, toast, toastProblem } from "./notices.js";
import { go } from "./route.js";
import { status } from "./status.js";
import { valuesOf } from "./terms.js";
import { queryLink } from "./tile.js";

const READING_MS = 300_000;

/** The name and thumbnail of each file matched in this tab, by its palette. */
export const uploads = new Map();
let latest;

export const paletteLink = (palette) => queryLink({ view: "similar", palette });

/** A browser reports these as a lost connection, so they are looked for beforehand. */
async function check(file, isFolder) {
  if (isFolder) throw new Error("this is a folder; to see its pictures, run colorcat serve on it");
  if (file.size > status?.upload_limit) {
    throw new Error(`larger than the limit of ${status.upload_limit >> 20} MB`);
  }
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => Promise.reject(new Error("not a file that can be read")));
}

/** Show the pictures that fit a file or a text. A later one takes the place of one under way. */
async function match(source, isFolder = false) {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  try {
    toast(`Reading ${source.name ?? "the colors"}…`, READING_MS);
    if (source instanceof File) await check(source, isFolder);
    const read = source instanceof File ? readPalette : parseColorText;
    const { palette, thumbnail, terms } = await read(source, signal);
    if (palette) uploads.set(palette, { name: source.name, thumbnail });
    hideToast();
    go(palette ? paletteLink(palette) : queryLink({ view: "search", ...valuesOf(terms) }));
  } catch (error) {
    const speaksForItself =
      error instanceof OfflineError || error.message.startsWith(source.name ?? "");
    if (!signal.aborted)
      toastProblem(speaksForItself ? error.message : `${source.name}: ${error.message}`);
  }
}

// The window takes the events, since under an open dialog the overlay would get none.
function acceptDrops() {
  const zone = byId("drop-zone");
  const onFiles = (type, act) =>
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      act(event);
    });
  onFiles("dragover", () => zone.togglePopover(true));
  onFiles("dragleave", (event) => event.relatedTarget || zone.togglePopover(false));
  addEventListener("pointermove", () => zone.togglePopover(false)); // None comes during a drag.
  onFiles("drop", ({ dataTransfer: { files, items } }) => {
    zone.togglePopover(false);
    if (files.length) match(files[0], items[0].webkitGetAsEntry()?.isDirectory);
    else toastProblem("That is not a file. Save the image first, or copy and paste it.");
  });
}

export function acceptFiles() {
  const input = byId("file");
  byId("choose-file").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    match(input.files[0]);
    input.value = "";
  });
  addEventListener("paste", ({ clipboardData }) => {
    const isTyping = document.activeElement.matches("input[type=text], textarea");
    const source = clipboardData.files[0] ?? (!isTyping && clipboardData.getData("text").trim());
    if (source) match(source);
  });
  acceptDrops();
}
