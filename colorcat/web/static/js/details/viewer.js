// One picture with its facts and colors, and the controls that redraw it.

import { counted, element } from "../dom.js";
import { go, param, query } from "../route.js";
import { colorList } from "./colors.js";
import { facts, showState } from "./facts.js";
import { MetadataSection } from "./metadata.js";
import { Stage } from "./stage.js";
import { createThemePreview } from "./theme-preview.js";

// The slider's stops. The last is the original.
const COUNTS = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256, null];

const AWAY = ["offline", "missing"];

const change = (values) => go(query(values, location.search), { replace: true });

export class Viewer {
  #colors = element("div.color-list");
  #count = element("output");
  #slider = element("input", {
    type: "range",
    max: COUNTS.length - 1,
    "aria-label": "Colors in the preview",
    oninput: ({ target }) => change({ k: COUNTS[target.value] }),
  });
  #cutout = element("input", {
    type: "checkbox",
    role: "switch",
    onchange: ({ target }) => change({ cutout: target.checked || null }),
  });
  #stage;
  #facts;
  #state = "current";

  constructor(image) {
    this.image = image;
    this.#stage = new Stage(image, (preview) => this.#showColors(preview));
    this.#facts = facts(image);
    this.metadataSection = new MetadataSection(image.id);
    const theme = image.colors.length > 0 && createThemePreview(image);
    const controls = element(
      "div.reduce",
      {},
      element(
        "label.switch",
        { title: "Show what was taken as the subject" },
        this.#cutout,
        "Subject",
      ),
      element("span", {}, "Colors"),
      this.#slider,
      this.#count,
      this.#stage.download,
    );
    this.nodes = [
      element("div.viewer", {}, this.#stage.node, controls),
      element("aside", {}, this.#facts, this.metadataSection.node, this.#colors, theme),
    ];
    this.#showColors(null);
  }

  /** Draw the picture as the URL says. */
  show() {
    const k = Number(param("k")) || null;
    this.#slider.value = COUNTS.findIndex((stop) => stop === null || (k && stop >= k));
    this.#count.textContent = this.#slider.ariaValueText = k ? counted(k, "color") : "Original";
    this.#cutout.checked = Boolean(param("cutout"));
    this.#stage.show({ k, subject: this.#cutout.checked });
  }

  /** Take the latest word on the file, and draw it again if that may now go better. */
  update(state) {
    showState(this.#facts, state);
    const isAway = AWAY.includes(state);
    this.#stage.node.classList.toggle("away", isAway);
    this.#facts.classList.toggle("away", isAway);
    if (!isAway && (AWAY.includes(this.#state) || this.#stage.lostConnection)) this.show();
    this.#state = state;
  }

  #showColors(preview) {
    const [title, colors] = preview
      ? [`Reduced to ${counted(preview.length, "color")}`, preview]
      : param("cutout") || param("subject")
        ? ["The subject’s palette", this.image.subject_colors]
        : ["Palette", this.image.colors];
    this.#colors.replaceChildren(...colorList(title, colors));
  }
}
