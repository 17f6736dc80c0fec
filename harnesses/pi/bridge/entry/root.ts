// What pi loads first. It lives outside the builds and depends on none of them, because pi drops an
// extension that fails to reload and then runs the calls that it used to block.

import { realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ToolCallEventResult } from "@earendil-works/pi-coding-agent";

/** What every build's bridge is given. Builds older than this file must go on working: only add. */
export interface Installation {
  role: "root" | "lane";
  home: string;
  build: string;
  laneEntry: string;
  /** Blocks a call that could not be judged. */
  refuse(cause: unknown): ToolCallEventResult;
}

/** The model may try again and then explain. With no brake running, more than that would be a spin. */
const REFUSALS_PER_RUN = 3;

const here = dirname(fileURLToPath(import.meta.url));
const home = resolve(here, "../../..");
/** pi evaluates this module again on /reload, and not on /new, /fork or /resume. */
let build: string | undefined;

function explain(cause: unknown): string {
  const command = join(home, "loop-pack/bin/loop-pack");
  return (
    "loop-guard is unavailable, so tool calls are blocked: " +
    `${cause instanceof Error ? cause.message : cause}\n` +
    `If this goes on, a person must run \`${command} doctor --home ${home}\`, ` +
    "then `rollback` or `install`, then /reload in pi."
  );
}

export async function load(pi: ExtensionAPI, role: Installation["role"]): Promise<void> {
  let refusals = 0;
  pi.on("agent_settled", () => {
    refusals = 0;
  });
  const refuse = (cause: unknown) => {
    refusals += 1;
    return { block: true, reason: explain(cause), terminate: refusals >= REFUSALS_PER_RUN };
  };
  try {
    build ??= realpathSync(join(home, "loop-pack/current"));
    const bridge: { attach(pi: ExtensionAPI, installation: Installation): void } = await import(
      join(build, "bridge/index.ts")
    );
    bridge.attach(pi, { role, home, build, laneEntry: join(here, "lane.ts"), refuse });
  } catch (cause) {
    pi.on("tool_call", () => refuse(cause));
    pi.on("session_start", (_event, ctx) => {
      // Without a UI a throw is the way to be heard, and it also stops a lane from launching.
      if (!ctx.hasUI) throw new Error(explain(cause));
      ctx.ui.notify(explain(cause), "error");
    });
  }
}

// The variable is set in a background lane, and so in any pi that is started from its shell.
export default (pi: ExtensionAPI) => load(pi, process.env.PI_SUBAGENT_CHILD === "1" ? "lane" : "root");
