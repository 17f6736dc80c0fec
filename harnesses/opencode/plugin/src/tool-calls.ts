// Has every tool call judged before it runs, and reports how it ended.

import { resolve as resolvePath } from "node:path";
import type { Event as HostEvent, ToolPart } from "@opencode-ai/sdk/v2";
import type { Call, Ran } from "../../../bridges/protocol.d.ts";
import { isOneShot } from "./audience.ts";
import type { Link } from "./host.ts";

export class ToolCalls {
  readonly #link: Link;
  /** As the model made them. */
  readonly #running = new Map<string, Call>();
  /** Those that were allowed, and that opencode has put to no person. */
  readonly #unasked = new Set<string>();

  constructor(link: Link) {
    this.#link = link;
  }

  async judge(call: Call): Promise<string | undefined> {
    const { shim, host, role } = this.#link;
    const args = call.arguments as Record<string, unknown>;
    this.#running.set(call.id, structuredClone(call));
    if (role === "root") host.audience.tell("calls", `${call.name} ${JSON.stringify(args)}`);
    const verdict = await shim.ask({ type: "tool_call", call });
    if (verdict.decision !== "allow") return verdict.reason;
    this.#unasked.add(call.id);
    // In place, since opencode ignores a new object.
    if (verdict.command) args.command = verdict.command;
    // `run` would kill it at the end of the turn.
    if (isOneShot && call.name === "task") delete args.background;
    return undefined;
  }

  hear(event: HostEvent): void {
    if (event.type === "permission.asked") this.#unasked.delete(event.properties.tool?.callID ?? "");
    if (event.type !== "message.part.updated" || event.properties.part.type !== "tool") return;
    const { callID, state } = event.properties.part;
    const call = this.#running.get(callID);
    if (!call || (state.status !== "completed" && state.status !== "error")) return;
    this.#running.delete(callID);
    const ran = this.#unasked.delete(callID)
      ? ranIn(event.properties.part, this.#link.host.directory)
      : undefined;
    const text = state.status === "error" ? state.error : state.output;
    const failed = state.status === "error" || (call.name === "bash" && state.metadata.exit !== 0);
    this.#link.shim.attempt({ type: "observe", event: { kind: "tool_ended", call, text, failed, ran } });
  }
}

function ranIn({ tool, state }: ToolPart, directory: string): Ran | undefined {
  const done = state.status === "completed" ? state : undefined;
  if (tool === "bash" && typeof done?.metadata.exit === "number")
    // The shim keeps far less.
    return {
      exit_code: done.metadata.exit,
      output: done.output === "(no output)" ? "" : done.output.slice(-65_536),
    };
  if (tool !== "read" || typeof state.input.filePath !== "string") return undefined;
  const file = resolvePath(directory, state.input.filePath);
  const shown = done?.metadata.display as { text?: string } | undefined;
  if (shown?.text !== undefined) return { file, output: shown.text, exit_code: 0 };
  return state.status === "error" && state.error.startsWith("File not found")
    ? { file, output: "", exit_code: 1 }
    : undefined;
}
