// Choosing the colors to search for. The server reads every name and hex value.

import { get } from "./api.js";
import { parseColorText } from "./color-text.js";
import { capitalized, element, icon } from "./dom.js";
import { go, linkWith } from "./route.js";
import { shareBar } from "./share-bar.js";
import { NO_TERMS, valuesOf, withColors } from "./terms.js";
import { paletteLink } from "./upload.js";
import { heading } from "./views/heading.js";

export class Picker {
  #terms = NO_TERMS;
  #places;
  #shown;
  #mix = element("div.mix");
  #problem = element("p.problem", { role: "alert" });
  #field = element("input", {
    type: "text",
    placeholder: "Colors or a mood",
    "aria-label": "Color name or hex value",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    required: "",
    onpaste: (event) => this.#handlePaste(event),
  });

  constructor({ swatches, places }) {
    this.#places = places;
    const title = heading("Search by color", "Drag a handle to set a color’s share");
    this.node = element(
      "section.picker",
      {},
      element("div", {}, title, this.#mix),
      element("div.sources", {}, this.#swatches(swatches), this.#form(), this.#problem),
    );
  }

  show(terms) {
    this.#terms = terms;
    const key = JSON.stringify(valuesOf(terms));
    if (key === this.#shown) return; // The control that made this change keeps the focus.
    this.#shown = key;
    const tags = terms.wanted.map((term) => this.#tag(term, "wanted"));
    const bar = shareBar(terms.wanted, {
      onMove: (shares) =>
        shares.forEach(
          (share, index) => (tags[index].querySelector("b").textContent = `${share}%`),
        ),
      onSettle: (shares) =>
        this.#adjust(
          this.#terms.wanted.map((term, index) => ({ ...term, share: shares[index] / 100 })),
        ),
    });
    const excluded = terms.without.map((term) => this.#tag(term, "without"));
    const moods = terms.moods.map((mood) => this.#moodTag(mood, "moods"));
    const excludedMoods = terms.without_moods.map((mood) => this.#moodTag(mood, "without_moods"));
    this.#mix.replaceChildren(bar, element("ul.tags", {}, tags, moods, excluded, excludedMoods));
  }

  #search(changes) {
    this.#terms = { ...this.#terms, ...changes };
    this.#problem.textContent = "";
    go(linkWith({ ...valuesOf(this.#terms), limit: null, nearest: null }));
  }

  /** Search anew and leave the picker as it is, since one of its controls made the change. */
  #adjust(wanted) {
    this.#shown = JSON.stringify(valuesOf({ ...this.#terms, wanted }));
    this.#search({ wanted });
  }

  async #add(text, list = "wanted") {
    try {
      const { palette, terms } =
        list === "wanted"
          ? await parseColorText(text)
          : { terms: await get("terms", { without: text }) };
      if (terms) this.#search(await this.#changesFor(terms));
      else go(paletteLink(palette));
      if (this.#field.value === text) this.#field.value = "";
    } catch (error) {
      this.#problem.textContent = capitalized(error.message);
    }
  }

  /** The field would join several lines into one, which changes their meaning. */
  #handlePaste(event) {
    const text = event.clipboardData.getData("text").trim();
    if (!text.includes("\n")) return;
    event.preventDefault();
    this.#add(text);
  }

  async #changesFor(read) {
    const joined = (moods) => [...new Set([...this.#terms[moods], ...read[moods]])];
    const changes = {
      wanted: withColors(this.#terms.wanted, read.wanted),
      without: withColors(this.#terms.without, read.without),
      moods: joined("moods"),
      without_moods: joined("without_moods"),
    };
    await get("terms", valuesOf({ ...this.#terms, ...changes })); // It refuses a contradiction, or too many.
    return changes;
  }

  #tag(term, list) {
    return element(
      "li.tag",
      {},
      element("i", { style: { background: term.hex } }),
      element("span", {}, list === "without" ? `no ${term.color}` : term.color),
      element("b", {}, term.share && `${Math.round(term.share * 100)}%`),
      list === "wanted" && this.#placeChooser(term),
      this.#remover(list, term, term.color),
    );
  }

  #moodTag(mood, list) {
    const text = list === "moods" ? mood : `not ${mood}`;
    return element("li.tag.mood", {}, text, this.#remover(list, mood, mood));
  }

  #remover(list, item, name) {
    const at = this.#terms[list].indexOf(item);
    const onclick = () => this.#search({ [list]: this.#terms[list].toSpliced(at, 1) });
    return element(
      "button",
      { type: "button", "aria-label": `Remove ${name}`, onclick },
      icon("close"),
    );
  }

  #placeChooser(term) {
    const at = this.#terms.wanted.indexOf(term);
    const onchange = ({ target }) => {
      const { wanted } = this.#terms;
      this.#adjust(wanted.with(at, { ...wanted[at], place: target.value || null }));
    };
    const option = (place) => new Option(place || "anywhere", place, false, place === term.place);
    const attributes = { "aria-label": `Place of ${term.color}`, onchange };
    return element("select", attributes, ["", ...this.#places].map(option));
  }

  #swatches(rows) {
    const swatch = ({ hex, name }) =>
      element("button", {
        type: "button",
        title: `${name} ${hex}`,
        tabindex: -1,
        style: { background: hex },
        onclick: () => this.#add(hex),
      });
    const buttons = rows.flat().map(swatch);
    buttons[0].tabIndex = 0;
    const columns = rows[0].length;
    const onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[
        event.key
      ];
      if (!step || event.altKey) return;
      event.preventDefault();
      buttons[buttons.indexOf(event.target) + step]?.focus();
    };
    const style = { gridTemplateColumns: `repeat(${columns}, 1fr)` };
    return element(
      "div.swatches",
      { role: "toolbar", "aria-label": "Colors", style, onkeydown },
      buttons,
    );
  }

  #form() {
    const onsubmit = (event) => {
      event.preventDefault();
      this.#add(this.#field.value, event.submitter.value);
    };
    const onchange = (event) => this.#add(event.target.value);
    const title = "Any color";
    return element(
      "form",
      { onsubmit },
      element("input", { type: "color", value: "#3b6fd4", title, "aria-label": title, onchange }),
      this.#field,
      element("button.button", { value: "wanted" }, "Add"),
      element("button.button", { value: "without" }, "Exclude"),
    );
  }
}
