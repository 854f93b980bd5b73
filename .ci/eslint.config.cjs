// For OpenCode's plugin and Pi's extension, the only JavaScript here.
module.exports = [require("@eslint/js").configs.recommended, { languageOptions: { globals: { process: "readonly" } } }];
