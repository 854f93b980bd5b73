// @ts-check
// Written by `tala connect`; `tala connect --undo opencode` removes it.
// It hands OpenCode's events to `tala hook`, which does the rest. Without tala it does nothing.
import { spawn } from "node:child_process";

const TALA = "__TALA__";

/**
 * @typedef {{ sessionID: string, agent?: string, model?: object }} Prompt
 * @typedef {{ id?: string, sessionID?: string, info?: Session, permission?: string, metadata?: object }} Properties
 * @typedef {{ id: string, parentID?: string }} Session
 * @typedef {{ additionalContext?: string, systemMessage?: string, behavior?: string }} Output
 * @typedef {{ id?: string, text?: string, [key: string]: unknown }} Part
 * @typedef {(request: object) => Promise<unknown>} Call
 * @typedef {{ session: { promptAsync: Call }, tui: { showToast: Call }, postSessionIdPermissionsPermissionId: Call }} Client
 */

/** @param {{ client: Client, directory: string }} context */
export const Tala = async ({ client, directory }) => {
  /** @type {Prompt} The last prompt, whose session and settings a notice goes to. */
  let last = { sessionID: "" };
  /** @type {Set<string>} */
  const subagents = new Set();
  /** @type {Promise<unknown>} Hooks take turns, so that states are recorded in order. */
  let queue = Promise.resolve();
  let isWaiting = false;

  /**
   * @param {string[]} words
   * @param {object} [more]
   * @returns {Promise<{ code: number | null, out: string, err: string }>}
   */
  const run = (words, more) =>
    new Promise((resolve) => {
      const child = spawn(TALA, ["hook", "opencode", ...words], { cwd: directory });
      let out = "";
      let err = "";
      child.stdout?.setEncoding("utf8").on("data", (text) => (out += text));
      child.stderr?.setEncoding("utf8").on("data", (text) => (err += text));
      child.on("error", () => resolve({ code: null, out, err }));
      child.on("close", (code) => resolve({ code, out, err }));
      child.stdin?.on("error", () => {});
      child.stdin?.end(JSON.stringify({ session_id: last.sessionID, cwd: directory, ...more }));
    });

  /**
   * @param {string} event
   * @param {object} [more]
   * @returns {Promise<Output>} What the hook has for the model and for the user.
   */
  const hook = (event, more) => {
    const output = queue
      .then(() => run([event], more))
      .then(({ out }) => JSON.parse(out))
      .catch(() => ({}));
    queue = output;
    return output;
  };

  const waitToWake = async () => {
    if (isWaiting) return;
    isWaiting = true;
    const { sessionID, agent, model } = last;
    const { code, err } = await run(["session.idle", "--wake"]);
    isWaiting = false;
    if (code === 2 && err.startsWith("[tala]")) {
      const body = { agent, model, parts: [{ type: "text", text: err }] };
      await client.session.promptAsync({ path: { id: sessionID }, body });
    } else if (sessionID !== last.sessionID) {
      await waitToWake();
    }
  };

  hook("init");
  return {
    /**
     * @param {Prompt} input
     * @param {{ message: { id: string }, parts: Part[] }} output
     */
    "chat.message": async (input, { message, parts }) => {
      if (subagents.has(input.sessionID)) return;
      last = input;
      const output = await hook("chat.message", { prompt: parts[0]?.text });
      // Parts are kept in the order of their ids.
      const id = parts.at(-1)?.id ?? `prt_${message.id}`;
      const part = { sessionID: input.sessionID, messageID: message.id, type: "text" };
      // The model gets a synthetic part and the user does not. With an ignored one it is the reverse.
      if (output.additionalContext) parts.push({ ...part, id: `${id}a`, text: output.additionalContext, synthetic: true });
      if (output.systemMessage) parts.push({ ...part, id: `${id}b`, text: output.systemMessage, ignored: true });
    },
    /**
     * @param {Prompt} input
     * @param {{ output?: string }} result
     */
    "tool.execute.after": async (input, result) => {
      if (input.sessionID !== last.sessionID || typeof result?.output !== "string") return;
      const output = await hook("tool.execute.after");
      if (output.additionalContext) result.output += `\n\n${output.additionalContext}`;
      if (output.systemMessage) client.tui.showToast({ body: { message: output.systemMessage, variant: "info" } }).catch(() => {});
    },
    /** @param {{ event: { type: string, properties: Properties } }} input */
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info?.parentID) {
        subagents.add(properties.info.id);
      } else if (/^(permission|question)\.(asked|replied|rejected)$/.test(type)) {
        const output = await hook(type, { tool_name: properties.permission, tool_input: properties.metadata });
        if (output.behavior === "allow") {
          const path = { id: properties.sessionID, permissionID: properties.id };
          await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } });
        }
      } else if (type === "session.idle" && properties.sessionID === last.sessionID) {
        await hook(type);
        waitToWake().catch(() => {});
      }
    },
  };
};
