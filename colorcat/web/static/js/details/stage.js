// The large picture in the details: as it is, reduced to a number of colors, or cut to its subject.

import { address, get, OfflineError, request, thumbnailOf } from "../api.js";
import { capitalized, element, icon } from "../dom.js";

const MOST_COLORS = 256;

export class Stage {
  download = element(
    "a.button.quiet.square",
    { title: "Save the preview", download: "" },
    icon("download"),
  );
  lostConnection = false;
  #picture;
  #problem = element("p.problem", { role: "alert" });
  #image;
  #onColors;
  #wanted;
  #busy = false;

  /** `onColors` gets the colors of each reduced picture shown, or else null. */
  constructor(image, onColors) {
    this.#image = image;
    this.#onColors = onColors;
    this.#picture = this.#pictureAt(thumbnailOf(image));
    this.#picture.onerror = ({ target }) => (target.hidden = true);
    this.node = element("div.stage", {}, this.#picture, this.#problem);
    this.node.classList.toggle("transparent", image.transparent);
  }

  /** Show `k` colors, or all for null. A fast slider skips those it has passed. */
  show({ k, subject }) {
    const preview = (k || subject) && { k: k ?? MOST_COLORS, subject };
    // The link asks the server, so it is right even before the picture has arrived.
    if (preview) this.download.href = address(`images/${this.#image.id}/preview.png`, preview);
    else this.download.removeAttribute("href");
    this.#wanted = { preview, isReduced: Boolean(k) };
    if (!this.#busy) this.#draw();
  }

  async #draw() {
    const wanted = this.#wanted;
    this.node.ariaBusy = this.#busy = true;
    try {
      const [picture, colors] = await (wanted.preview
        ? this.#preview(wanted.preview)
        : this.#original());
      this.#picture.replaceWith((this.#picture = picture));
      this.node.classList.toggle(
        "transparent",
        this.#image.transparent || !!wanted.preview.subject,
      );
      this.#onColors(wanted.isReduced ? colors : null);
      this.#problem.replaceChildren();
      this.lostConnection = false;
    } catch (error) {
      this.#problem.replaceChildren(icon("offline"), capitalized(error.message));
      this.lostConnection = error instanceof OfflineError;
    }
    this.node.ariaBusy = this.#busy = false;
    if (this.#wanted !== wanted) this.#draw();
  }

  async #original() {
    const [path, values] = [`images/${this.#image.id}/picture`, { v: this.#image.content }];
    const picture = this.#pictureAt(address(path, values));
    // An <img> does not say why it failed. A request does.
    await picture.decode().catch(() => request(path, values).then(() => (picture.src += "")));
    return [picture];
  }

  async #preview(values) {
    const { picture, colors } = await get(`images/${this.#image.id}/preview`, values);
    return [this.#pictureAt(picture), colors];
  }

  #pictureAt(src) {
    return element("img", { src, alt: this.#image.name, draggable: "false" });
  }
}
