// A page's scripts are joined into one module. So each is linted with the others after it, which
// finds the names that none of them defines, that two define, or that none uses.

import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import js from "@eslint/js";
import globals from "globals";

const inPackage = (path) => resolve("micrograd_runst", path);
const scriptsIn = (folder) =>
  readdirSync(inPackage(folder))
    .filter((name) => name.endsWith(".js"))
    .map((name) => inPackage(`${folder}/${name}`));

const MODULES = [
  [...scriptsIn("compiler/wasm"), ...scriptsIn("training")],
  [...scriptsIn("viz"), ...scriptsIn("viz/explorer")],
  [...scriptsIn("viz"), ...scriptsIn("viz/playground"), inPackage("compiler/wasm/program.js")],
];

const read = (file) => readFileSync(file, "utf8");

const joined = {
  preprocess(text, file) {
    const others = MODULES.find((files) => files.includes(file)) ?? [];
    return [[text, ...others.filter((other) => other !== file).map(read)].join("\n")];
  },
  postprocess([messages], file) {
    const lines = read(file).split("\n").length;
    return messages.filter(({ line, fatal }) => fatal || line <= lines);
  },
};

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
  { files: ["**/*.js"], processor: joined, languageOptions: { globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
];
