// For OpenCode's plugin and Pi's extension, the only JavaScript here.
const globals = { clearInterval: "readonly", process: "readonly", setInterval: "readonly" };
module.exports = [require("@eslint/js").configs.recommended, { languageOptions: { globals } }];
