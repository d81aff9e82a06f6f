// Light or dark follows the system, until the button chooses the other one.

import { byId } from "./dom.js";

export function watchTheme() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem("theme") ?? "";
  byId("theme").addEventListener("click", () => {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    style.colorScheme = style.colorScheme === other ? "" : other;
    localStorage.setItem("theme", style.colorScheme);
  });
}
