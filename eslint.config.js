import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// These modules predate the linter. Every other module is checked, so a new one needs no entry.
const UNLINTED_MODULES = [
  "{api,dom,downloads,filters,grid,main,menu,notices,page,pages,picker,places}.js",
  "{route,selection,share-bar,status,terms,theme,tile,toolbar,upload}.js",
  "details/{clipboard,colors,dialog,facts,stage,viewer}.js",
  "views/{browse,groups,heading,matches,search,similar,wall}.js",
  "wall/{camera,gestures,mosaic,wall}.js",
];

export default defineConfig(
  globalIgnores([".venv", ...UNLINTED_MODULES.map((name) => `colorcat/web/static/js/${name}`)]),
  {
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // A missing import of these would silently resolve to a property of `window`.
      "no-restricted-globals": ["error", "close", "event", "name", "open", "status", "top"],
    },
  },
);
