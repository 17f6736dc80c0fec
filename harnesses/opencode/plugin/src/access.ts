// What `loop-pack loop` changes in opencode's settings, for that process alone.

import { basename, join as joinPath } from "node:path";
import type { Config } from "@opencode-ai/plugin";
import { runner } from "./audience.ts";

type Rule = string | Record<string, string> | undefined;
type Permissions = string | Record<string, Rule> | undefined;

interface Settings {
  shell?: string;
  permission?: Permissions;
  default_agent?: string;
  agent?: Record<string, { permission?: Permissions } | undefined>;
  experimental?: { continue_loop_on_deny?: boolean };
}

/** Its shell tool takes the one in its settings, or the user's, unless that is not like `sh`. */
export function realShell(config: Config): string | undefined {
  const fenced = process.env.LOOP_PACK_FENCED_SHELLS;
  const chosen = (config as Settings).shell ?? process.env.SHELL;
  if (fenced && chosen?.startsWith(fenced)) return process.env.LOOP_PACK_SHELL;
  return chosen && !["fish", "nu"].includes(basename(chosen)) ? chosen : undefined;
}

export function adaptToRunner(config: Config, shell = "bash"): void {
  const settings = config as Settings;
  // Otherwise each refusal ends the turn, and costs the loop a nudge.
  if (runner) settings.experimental = { continue_loop_on_deny: true, ...settings.experimental };
  const fenced = process.env.LOOP_PACK_FENCED_SHELLS;
  if (!fenced) return;
  process.env.LOOP_PACK_SHELL = shell;
  settings.shell = joinPath(fenced, basename(shell) === "zsh" ? "zsh" : "bash");
}

/** Whether each tool that can change a file would ask first, with nobody there to say yes. */
export function mustAskToWrite(config: Config): boolean {
  const { permission, agent, default_agent = "build" } = config as Settings;
  const ruleIn = (rules: Permissions, tool: string) =>
    typeof rules === "string" ? rules : (rules?.[tool] ?? rules?.["*"]);
  const isOpen = (tool: string) => {
    const rule = ruleIn(agent?.[default_agent]?.permission, tool) ?? ruleIn(permission, tool) ?? "allow";
    if (typeof rule === "string") return rule === "allow";
    return !("*" in rule) || Object.values(rule).includes("allow");
  };
  return runner?.approves === false && !["edit", "bash"].some(isOpen);
}
