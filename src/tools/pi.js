// @ts-check
// Written by `tala connect`; `tala connect --undo pi` removes it.
// It hands Pi's events to `tala hook`, which does the rest. Without tala it does nothing.
import { execFile } from "node:child_process";

const TALA = "__TALA__";

/**
 * @typedef {{ type: string, text?: string }} Part
 * @typedef {{ role: string, content: Part[], stopReason?: string, errorMessage?: string }} Message
 * @typedef {{ type: string, reason: string, name?: string, title?: string, aborted?: boolean }} Change
 * @typedef {{ prompt?: string, message?: { content: unknown }, messages: Message[] }} Run
 * @typedef {{ toolName: string, input: object, content: Part[], structuredContent?: object, isError: boolean, parentToolCallId?: string }} Result
 * @typedef {{ cwd: string, mode: string, isIdle(): boolean, ui: { notify(text: string, kind: string): void }, sessionManager: { getSessionId(): string } }} Context
 * @typedef {(event: Change & Run & Result, context: Context) => unknown} Handler
 * @typedef {{ on(event: string, handler: Handler): void, sendMessage(message: object, options: object): void, getSessionName(): string | undefined }} Pi
 */

/** @type {Record<string, string>} Why a session starts, in tala's words. */
const SOURCES = { new: "clear", fork: "resume", reload: "resume", resume: "resume" };

/** @param {Pi} pi */
export default function (pi) {
  /** What hooks have had for the model, and it has yet to get. */
  let pending = "";
  /** @type {NodeJS.Timeout | undefined} It runs while Pi is busy with something other than a turn. */
  let timer;
  /** @type {Message | undefined} The model's latest. */
  let response;
  /** @type {import("node:child_process").ChildProcess | undefined} */
  let waiter;
  /** @type {Promise<unknown>} Hooks take turns, so that states are recorded in order. */
  let queue = Promise.resolve();

  /**
   * @param {Context} context
   * @param {string[]} words
   * @param {object} input
   * @param {(error: { code?: unknown } | null, out: string, err: string) => void} done
   */
  const start = (context, words, input, done) => {
    const env = { ...process.env, TALA_PI_MODE: context.mode };
    const child = execFile(TALA, ["hook", "pi", ...words], { cwd: context.cwd, env }, done);
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify({ session_id: context.sessionManager.getSessionId(), cwd: context.cwd, ...input }));
    return child;
  };

  /**
   * @param {Context} context
   * @param {string} event
   * @param {object} input
   */
  const hook = (context, event, input) =>
    (queue = queue
      .then(() => new Promise((resolve) => start(context, [event], input, (_, out) => resolve(out))))
      .then((out) => {
        const { additionalContext = "", systemMessage } = JSON.parse(out);
        pending += additionalContext;
        if (systemMessage) context.ui.notify(systemMessage, "info");
      })
      .catch(() => {}));

  /** @returns {string} */
  const takePending = () => {
    const text = pending;
    pending = "";
    return text;
  };

  /**
   * Sees to it that a waiter runs. A wake that finds Pi busy is dropped, and its messages stay unread.
   * @param {Context} context
   */
  const listen = (context) => {
    clearInterval(timer);
    waiter ??= start(context, ["agent_settled", "--wake"], {}, (error, _, content) => {
      const isWanted = waiter !== undefined;
      waiter = undefined;
      if (!isWanted || error?.code !== 2 || !content.startsWith("[tala]")) return;
      if (context.isIdle()) pi.sendMessage({ customType: "tala", content, display: true }, { triggerTurn: true });
      else timer = setInterval(() => context.isIdle() && listen(context), 500).unref();
    });
  };

  pi.on("session_start", async ({ type, reason }, context) => {
    await hook(context, type, { source: SOURCES[reason] });
    const title = pi.getSessionName();
    if (title) await hook(context, "session_info_changed", { info: { title } });
    listen(context);
  });
  pi.on("session_compact", (_, context) => hook(context, "session_start", { source: "compact" }));
  pi.on("session_info_changed", ({ type, name }, context) => hook(context, type, { info: { title: name } }));
  pi.on("session_shutdown", () => {
    clearInterval(timer);
    waiter?.kill();
    waiter = undefined;
  });

  pi.on("before_agent_start", async ({ type, prompt, message }, context) => {
    await hook(context, type, { prompt: prompt ?? message?.content });
    listen(context);
    return pending ? { message: { customType: "tala", content: takePending(), display: false } } : undefined;
  });
  // The model does not see the result of a call that another call has made.
  pi.on("tool_result", async (result, context) => {
    const { type, toolName, input, content, structuredContent, isError, parentToolCallId } = result;
    const call = { tool_name: toolName, tool_input: input, tool_response: isError ? { error: true } : {} };
    await hook(context, type, { ...call, agent_id: parentToolCallId });
    if (parentToolCallId || !pending) return undefined;
    return { content: [...content, { type: "text", text: takePending() }], structuredContent };
  });
  // Another extension asks its user something, within a turn or not, as a subagent would.
  for (const event of ["ui_prompt_start", "ui_prompt_end"]) {
    pi.on(event, (_, context) => hook(context, event, { agent_id: "extension" }));
  }

  // It comes again after each retry.
  pi.on("agent_end", ({ messages }) => {
    response = messages.filter((message) => message.role === "assistant").at(-1);
  });
  pi.on("agent_settled", async ({ type, aborted }, context) => {
    const error = response?.stopReason === "error" && !aborted ? (response.errorMessage ?? "") : undefined;
    const words = response?.content.map((part) => part.text ?? "").join("");
    response = undefined;
    await hook(context, type, { error, is_interrupt: aborted === true, last_assistant_message: words });
    listen(context);
  });
}
