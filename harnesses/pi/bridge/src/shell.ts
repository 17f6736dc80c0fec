// pi's own `bash` and `read`: what they ran, and how the pack runs commands as `bash` would.

import { homedir } from "node:os";
import { join } from "node:path";
import { type ExtensionAPI, getAgentDir, getShellConfig } from "@earendil-works/pi-coding-agent";
import type { Ran } from "../../../bridges/protocol.d.ts";

const READ_NOTE = /\n\n\[(Showing lines|\d+ more lines in file)[^\n]*$/;

/** The arguments that come before a command. */
export function shellOf(pi: ExtensionAPI): string[] {
  const { shellPath, shellCommandPrefix = "" } = pi.getSettings();
  const shell = shellPath ? expand(shellPath) : getShellConfig().shell;
  const script = `PATH=$1:$PATH\n${shellCommandPrefix}\neval "set --; $2"`;
  return [shell, "-c", script, shell, join(getAgentDir(), "bin")];
}

/** Another extension's tool of the same name may run in a sandbox, or on another machine. */
export function isBuiltIn(pi: ExtensionAPI, tool: string): boolean {
  return pi.getAllTools().some(({ name, sourceInfo }) => name === tool && sourceInfo.source === "builtin");
}

export function ranIn(
  tool: string,
  input: unknown,
  result: { text: string; failed: boolean; structured: unknown },
): Ran | undefined {
  if (tool === "bash") {
    const { output, exit_code } = (result.structured ?? {}) as Partial<Ran>;
    // The shim keeps far less.
    return output === undefined || exit_code === undefined
      ? undefined
      : { output: output.slice(-65_536), exit_code };
  }
  const { path } = (input ?? {}) as { path?: unknown };
  if (tool !== "read" || typeof path !== "string") return undefined;
  const file = expand(path.replace(/^@/, ""));
  if (!result.failed) return { file, output: result.text.replace(READ_NOTE, ""), exit_code: 0 };
  return result.text.startsWith("ENOENT") ? { file, output: "", exit_code: 1 } : undefined;
}

function expand(path: string): string {
  return path.replace(/^~(?=\/)/, homedir());
}
