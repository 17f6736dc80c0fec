// Has every tool call judged before it runs, and reports how it ended.

import type { ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { printable } from "../../../bridges/client/printable.ts";
import type { Answer, Call } from "../../../bridges/protocol.d.ts";
import type { Link } from "./link.ts";
import { textOf } from "./messages.ts";
import { isBuiltIn, ranIn } from "./shell.ts";

/** Rejects when there is no verdict, and the call must then be blocked. */
export type Judge = (event: ToolCallEvent) => Promise<ToolCallEventResult | undefined>;

/** Refusal comes first, so that a stray Enter allows nothing. */
const CHOICES: Record<string, Answer> = {
  "Block it": "refused",
  "Allow it once": "once",
  "Allow it for this conversation": "conversation",
};

/** `fenceLanes` returns why a new lane would not load the pack, if it would not. */
export function followToolCalls(link: Link, fenceLanes: () => string | undefined): Judge {
  const { pi, ctx, shim } = link;
  const running = new Map<string, Call["arguments"]>();
  pi.on("tool_execution_start", ({ toolCallId, args }) => void running.set(toolCallId, args));
  /** The calls that were allowed with no question. */
  const unasked = new Set<string>();
  pi.on("tool_execution_end", ({ toolCallId: id, toolName: name, result, isError: failed }) => {
    const call = { id, name, arguments: running.get(id) };
    running.delete(id);
    const text = textOf(result?.content ?? []);
    const ran =
      unasked.delete(id) && isBuiltIn(pi, name)
        ? ranIn(name, call.arguments, { text, failed, structured: result?.structuredContent })
        : undefined;
    shim.attempt({ type: "observe", event: { kind: "tool_ended", call, text, failed, ran } });
  });

  // pi shows one dialog at a time, and a script can make several calls at once.
  let dialogs: Promise<unknown> = Promise.resolve();
  const ask = (prompt: string, timeout: number) => {
    const show = () =>
      ctx.ui.select(printable(prompt), Object.keys(CHOICES), { timeout, signal: ctx.signal });
    const choice = dialogs.then(show, show);
    dialogs = choice;
    return choice;
  };

  const judge: Judge = async ({ toolCallId: id, toolName: name, input }) => {
    const call = { id, name, arguments: input, unfenced: fenceLanes() };
    const verdict = await shim.ask({ type: "tool_call", call });
    if (verdict.decision === "allow") {
      if (verdict.command) Object.assign(input, { command: verdict.command });
      Object.assign(input, verdict.arguments);
      unasked.add(id);
      return undefined;
    }
    if (verdict.decision === "ask") {
      const answer = CHOICES[(await ask(verdict.prompt, verdict.timeout_ms)) ?? ""] ?? "refused";
      await shim.attempt({ type: "answer", call, answer });
      if (answer !== "refused") return undefined;
    }
    return { block: true, reason: verdict.reason };
  };

  let prelude = "";
  shim.on("opened", (opened) => {
    prelude = opened.shell_prelude;
  });
  let inLoop = false;
  shim.on("status", ({ unattended }) => {
    inLoop = unattended;
  });
  /** pi gives a command no time limit, and in a loop nobody would notice one that never ends. */
  const limit = async (input: Record<string, unknown>) => {
    const question = JSON.stringify({ control: "command_timeout" });
    const answer = await shim.attempt({ type: "run_command", name: "loop", arguments: question });
    if (Number(answer?.notice) > 0) input.timeout = Number(answer?.notice);
  };
  return async (event) => {
    const block = await judge(event);
    if (block || event.toolName !== "bash") return block;
    event.input.command = prelude + event.input.command;
    if (inLoop && !event.input.timeout) await limit(event.input);
    return undefined;
  };
}
