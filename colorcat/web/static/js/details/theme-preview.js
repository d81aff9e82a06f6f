// The light and dark interface themes that an image gives.

import { get } from "../api.js";
import { capitalized, element, icon } from "../dom.js";
import { copy } from "./clipboard.js";

function createSample(mode, theme) {
  const createLabel = (text, color, background) =>
    element("span", { style: { color, background } }, text);
  const createSwatch = ([role, hex]) =>
    element("button", {
      type: "button",
      title: `${role.replace("_", " ")} ${hex}`,
      "aria-label": `Copy ${hex}, the ${mode} theme’s ${role.replace("_", " ")}`,
      style: { background: hex },
      onclick: () => copy(hex),
    });
  return element(
    "div.theme-sample",
    { style: { background: theme.background, color: theme.text } },
    element(
      "p",
      { style: { background: theme.surface } },
      element("strong", {}, capitalized(mode)),
      createLabel("Muted text", theme.muted_text),
    ),
    createLabel("Primary", theme.on_primary, theme.primary),
    createLabel("Accent", theme.on_accent, theme.accent),
    element("div", {}, Object.entries(theme).map(createSwatch)),
  );
}

/** The theme is requested once it is scrolled into view, since that reads the image's file. */
export function createThemePreview(image) {
  const titleRow = element("div.title-row", {}, element("h3", {}, "Theme"));
  const samples = element("div.theme-samples");

  async function loadTheme() {
    try {
      const { light, dark, css } = await get(`images/${image.id}/theme`);
      const attributes = { type: "button", onclick: () => copy(css, "the theme as CSS") };
      titleRow.append(element("button.button.quiet", attributes, icon("copy"), "Copy CSS"));
      samples.replaceChildren(createSample("light", light), createSample("dark", dark));
    } catch (error) {
      samples.replaceChildren(element("p", {}, capitalized(error.message)));
    }
  }

  const section = element("section.theme-preview", {}, titleRow, samples);
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    loadTheme();
  });
  observer.observe(section);
  return section;
}
