// What opencode loads. It depends on no build, because opencode skips a plugin that fails to load,
// and then runs the calls that it used to block. `loop-pack install` writes this file.

import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Hooks, Plugin, PluginInput } from "@opencode-ai/plugin";

/** What every build's bridge is given. Builds older than this file must go on working: only add. */
export interface Installation {
  home: string;
  build: string;
  /** What blocks a call that could not be judged. */
  refusal(cause: unknown): Error;
}

const home = "{home}";
const CLAIM = Symbol.for("loop-pack.home");
let build: string | undefined;

function refusal(cause: unknown): Error {
  return new Error(
    "loop-guard is unavailable, so tool calls are blocked: " +
      `${cause instanceof Error ? cause.message : cause}\n` +
      `If this goes on, a person must run \`${join(home, "loop-pack/bin/loop-pack")} doctor --home ${home}\`, ` +
      "then `rollback` or `install`, and restart opencode.",
  );
}

/** For the smoke load. */
function report(fault: string): void {
  if (process.env.LOOP_PACK_PROBE) writeFileSync(process.env.LOOP_PACK_PROBE, fault);
}

const plugin: Plugin = async (input) => {
  // opencode reads several folders of plugins, and each may be a home. The one that was named wins.
  const named = process.env.OPENCODE_CONFIG_DIR;
  if (named && existsSync(join(named, "plugins/loop-pack.ts")) && realpathSync(named) !== realpathSync(home))
    return {};
  const shared = globalThis as { [CLAIM]?: string };
  shared[CLAIM] ??= import.meta.url;
  if (shared[CLAIM] !== import.meta.url) return {};
  try {
    build ??= realpathSync(join(home, "loop-pack/current"));
    const bridge: { attach(input: PluginInput, installation: Installation): Promise<Hooks> } = await import(
      join(build, "opencode/index.ts")
    );
    const hooks = await bridge.attach(input, { home, build, refusal });
    report("");
    return hooks;
  } catch (cause) {
    report(`${cause}`);
    return { "tool.execute.before": () => Promise.reject(refusal(cause)) };
  }
};

export default plugin;
