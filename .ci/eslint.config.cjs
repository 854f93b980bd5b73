// For OpenCode's plugin, the only JavaScript here.
module.exports = [require("@eslint/js").configs.recommended];
