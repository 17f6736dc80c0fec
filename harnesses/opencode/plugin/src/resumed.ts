// No hook says that a session has been opened again, and its wakes must not wait for a prompt.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { isOneShot, runner } from "./audience.ts";
import type { Host } from "./host.ts";

export async function resumedSession(host: Host, server: URL): Promise<string | undefined> {
  // `acp` starts plugins before it listens too, for a copy of itself that runs none of its client's turns.
  if (runner) return server.hostname === "127.0.0.1" ? runner.session : undefined;
  if (isOneShot || host.hasResumed) return undefined;
  host.hasResumed = true;
  const line = await commandLine();
  if (/ --fork\b/.test(line)) return undefined;
  const named = / (?:-s|--session)[ =](ses_\w+)/.exec(line)?.[1];
  if (named || !/ (-c|--continue)( |$)/.test(line)) return named;
  const { data } = await host.client.session.list({ throwOnError: true });
  return data.toSorted((a, b) => b.time.updated - a.time.updated).find(({ parentID }) => !parentID)?.id;
}

/** The worker's own `argv` is empty. */
async function commandLine(): Promise<string> {
  if (process.platform === "linux")
    return (await readFile("/proc/self/cmdline", "utf8")).replaceAll("\0", " ");
  return execFileSync("ps", ["-o", "args=", "-p", `${process.pid}`], { encoding: "utf8" }).trim();
}
