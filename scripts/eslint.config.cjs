// CommonJS, because only `require` follows NODE_PATH to the linters under .tools.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  // tsc knows the browser's globals, and reports any other unknown name.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
];
