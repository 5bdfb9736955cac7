// Run from the repository's root, so that it covers the browser tests too.
import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-len": ["error", 100],
      "max-lines-per-function": ["error", 50],
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names must stay text." })),
      ],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["tests/browser/**"], languageOptions: { globals: globals.node } },
];
