// Gives pi the pack's tools, instructions and slash commands.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionCommandContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Call, Opened, Tool } from "../../../bridges/protocol.d.ts";
import type { Link } from "./link.ts";

/** pi does not say when it turns down an extension's prompt, as it does when it has no API key. */
const RUN_START_PATIENCE_MS = 10_000;

export function offerPack(link: Link): void {
  // Once: the tool list is part of the prompt cache's key.
  link.shim.once("opened", (opened) => register(link, opened));
}

function register(link: Link, { tools, commands, instructions, hidden_tools }: Opened): void {
  const { pi } = link;
  for (const tool of tools) pi.registerTool(define(link, tool));
  for (const { name, description } of commands) {
    pi.registerCommand(name, { description, handler: (text, ctx) => runCommand(link, name, text, ctx) });
  }
  pi.on("before_agent_start", ({ systemPromptOptions }) => {
    const active = pi.getActiveTools();
    const kept = active.filter((name) => !hidden_tools.includes(name));
    if (kept.length < active.length) pi.setActiveTools(kept);
    // A lane's own `tools` list can leave out every tool that the instructions speak of.
    const relevant = tools.some(({ name }) => active.includes(name));
    if (instructions && relevant) systemPromptOptions.sections.loop_pack = instructions;
  });
}

function define({ shim }: Link, { name, description, parameters }: Tool): ToolDefinition {
  return {
    name,
    label: name,
    description,
    parameters: parameters as ToolDefinition["parameters"],
    async execute(id, params, signal) {
      const call = { id, name, arguments: params as Call["arguments"] };
      // Never sent twice: that could start a second watcher.
      const started = await shim.askOnce({ type: "run_tool", call });
      const { result } = started.result
        ? started
        : await shim.ask({ type: "await_tool", call_id: id }, signal ?? shim.closed);
      if (!result) throw new Error(`${name} was interrupted`);
      return {
        content: [{ type: "text", text: result.text }],
        details: result.details,
        isError: result.failed,
      };
    },
  };
}

async function runCommand(link: Link, name: string, text: string, ctx: ExtensionCommandContext) {
  const { pi, shim, display } = link;
  try {
    const { notice, prompt } = await shim.ask({ type: "run_command", name, arguments: text });
    if (notice) display.notify(notice, "info");
    if (!prompt) return;
    pi.sendUserMessage(prompt, { deliverAs: "steer" });
  } catch (error) {
    display.notify((error as Error).message, "error");
    return;
  }
  if (ctx.hasUI) return;
  // `pi -p` exits as soon as the command returns.
  const deadline = Date.now() + RUN_START_PATIENCE_MS;
  while (ctx.isIdle() && Date.now() < deadline) await sleep(1);
  await ctx.waitForIdle();
}
