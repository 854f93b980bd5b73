// @ts-check
// Written by `tala connect`; `tala connect --undo opencode` removes it.
// It hands OpenCode's events to `tala hook`, which does the rest. Without tala it does nothing.
import { spawn } from "node:child_process";

const TALA = "__TALA__";

/**
 * @typedef {{ sessionID: string, agent?: string, model?: object, tool?: string, args?: object }} Prompt
 * @typedef {{ id?: string, permission?: string, metadata?: object }} Request
 * @typedef {Request & { sessionID?: string, info?: Session, part?: Part, error?: Failure }} Properties
 * @typedef {{ name: string, data?: { message?: string, statusCode?: number } }} Failure
 * @typedef {{ id: string, parentID?: string, title?: string, role?: string, sessionID?: string, error?: Failure }} Session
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
  /** @type {{ error?: string, is_interrupt?: boolean, last_assistant_message?: string }} How the turn ends. */
  let ending = {};
  /** The id of the model's latest message. */
  let response = "";
  /** @type {Session | undefined} The last session whose title tala was given. */
  let titled;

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
      ending = {};
      const prompt = parts[0]?.text;
      const { additionalContext: forModel, systemMessage: forUser } = await hook("chat.message", { prompt });
      // Parts are kept in the order of their ids.
      const id = parts.at(-1)?.id ?? `prt_${message.id}`;
      const part = { sessionID: input.sessionID, messageID: message.id, type: "text" };
      // The model gets a synthetic part and the user does not. With an ignored one it is the reverse.
      if (forModel) parts.push({ ...part, id: `${id}a`, text: forModel, synthetic: true });
      if (forUser) parts.push({ ...part, id: `${id}b`, text: forUser, ignored: true });
    },
    /**
     * @param {Prompt} input
     * @param {{ output?: string }} result
     */
    "tool.execute.after": async (input, result) => {
      const call = { tool_name: input.tool, args: input.args };
      if (subagents.has(input.sessionID)) await hook("tool.execute.after", { ...call, agent_id: input.sessionID });
      if (input.sessionID !== last.sessionID || typeof result?.output !== "string") return;
      const { additionalContext: forModel, systemMessage: message } = await hook("tool.execute.after", call);
      if (forModel) result.output += `\n\n${forModel}`;
      if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
    },
    /** @param {{ event: { type: string, properties: Properties } }} input */
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info?.parentID) {
        subagents.add(properties.info.id);
      } else if (type === "session.updated" && properties.info?.id === last.sessionID) {
        const { id, title } = properties.info;
        if (titled?.id === id && titled.title === title) return;
        titled = properties.info;
        await hook(type, { info: { title } });
      } else if (type === "message.updated" && properties.info?.sessionID === last.sessionID) {
        if (properties.info.role === "assistant") response = properties.info.id;
        // An early Escape brings no `session.error`.
        if (properties.info.error?.name === "MessageAbortedError") ending.is_interrupt = true;
      } else if (type === "message.part.updated" && properties.part?.messageID === response) {
        if (properties.part.type === "text") ending.last_assistant_message = properties.part.text;
      } else if (type === "session.error" && properties.sessionID === last.sessionID) {
        const { name, data } = properties.error ?? {};
        if (name === "MessageAbortedError") ending.is_interrupt = true;
        else ending.error = data?.statusCode === 429 ? "rate_limit" : (data?.message ?? name ?? "");
      } else if (/^(permission|question)\.(asked|replied|rejected)$/.test(type)) {
        const asker = subagents.has(properties.sessionID ?? "") ? properties.sessionID : undefined;
        const output = await hook(type, { tool_name: properties.permission, tool_input: properties.metadata, agent_id: asker });
        if (output.behavior === "allow") {
          const path = { id: properties.sessionID, permissionID: properties.id };
          await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } });
        }
      } else if (type === "session.idle" && properties.sessionID === last.sessionID) {
        await hook(type, ending);
        waitToWake().catch(() => {});
      }
    },
  };
};
