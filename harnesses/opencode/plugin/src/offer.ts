// Gives opencode the pack's tools and slash commands.

import type { Config, Hooks, ToolContext, ToolDefinition } from "@opencode-ai/plugin";
import type { Opened, Tool } from "../../../bridges/protocol.d.ts";
import { isOneShot } from "./audience.ts";
import type { Conversations } from "./conversations.ts";
import type { Host } from "./host.ts";
import { OURS } from "./prompts.ts";

export async function readOffer(host: Host): Promise<Opened> {
  const shim = host.startShim("opencode-start", "root", true);
  const opened = new Promise<Opened>((resolve) => shim.once("opened", resolve));
  try {
    await shim.askOnce({ type: "ping" });
    return await opened;
  } finally {
    shim.close();
  }
}

export function offerTools(all: Conversations, { tools }: Opened): Hooks {
  return {
    tool: Object.fromEntries(tools.map((tool) => [tool.name, defineTool(all, tool)])),
    // A schema in `args` would make every argument required.
    async "tool.definition"({ toolID }, output) {
      const ours = tools.find(({ name }) => name === toolID);
      if (ours) Object.assign(output, { jsonSchema: ours.parameters });
    },
  };
}

function defineTool(all: Conversations, { name, description, shell_argument }: Tool): ToolDefinition {
  return {
    description,
    args: {},
    async execute(args: Record<string, unknown>, context) {
      const command = args[shell_argument ?? ""];
      if (typeof command === "string") await askAsForBash(context, command);
      const { shim } = (await all.open(context.sessionID)).link;
      const call = { id: (context as ToolContext & { callID: string }).callID, name, arguments: args };
      // Never sent twice: that could start a second watcher.
      const started = await shim.askOnce({ type: "run_tool", call });
      const { result } = started.result
        ? started
        : await shim.ask({ type: "await_tool", call_id: call.id }, context.abort);
      if (!result || result.failed) throw new Error(result?.text ?? `${name} was interrupted`);
      return result.text;
    },
  };
}

/** The user's rules are for single commands. Splitting at every operator can only make more of them apply. */
function askAsForBash(context: ToolContext, command: string): Promise<void> {
  const parts = command
    .split(/[;|\n()`]|(?<![<>])&/)
    .map((part) => part.trim().replace(/^(?:(?:if|then|else|elif|while|until|do|!|\{)\s+)+/, ""));
  const patterns = parts.filter((part) => part && !["fi", "done", "}"].includes(part));
  return context.ask({ permission: "bash", patterns, always: patterns, metadata: { command } });
}

export function offerCommands(all: Conversations, { commands }: Opened) {
  const added = new Set<string>();
  const add = (config: Config) => {
    config.command ??= {};
    // A command of the user's own keeps its name.
    for (const { name, description } of commands.filter(({ name }) => !config.command?.[name])) {
      config.command[name] = { description, template: `/${name} $ARGUMENTS` };
      added.add(name);
    }
  };
  const run: Hooks["command.execute.before"] = async (
    { command: name, sessionID, arguments: text },
    { parts },
  ) => {
    if (!added.has(name)) return;
    const { shim } = (await all.open(sessionID)).link;
    const answer = shim.ask({ type: "run_command", name, arguments: text });
    const { notice, prompt } = await answer.catch((error: Error) => ({
      notice: error.message,
      prompt: undefined,
    }));
    if (notice) all.host.notify(notice, "info");
    const part = parts.find(({ type }) => type === "text");
    if (!prompt && isOneShot) process.exit(0);
    // Nothing else keeps a command from the model.
    if (!prompt || !part) throw new Error(notice);
    Object.assign(part, { text: prompt, metadata: { [OURS]: "command" } });
  };
  return { add, run };
}
