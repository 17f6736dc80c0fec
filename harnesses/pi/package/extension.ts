// What `pi install npm:loop-pack` loads. It is only a way to `loop-pack install`: the home's own
// loader runs the pack, so pins, the smoke load and rollbacks are the same by every route.

import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";

const load = createRequire(import.meta.url);

function read(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** Does nothing unless the home has no build, or the package is newer and has not been tried. */
async function install(home: string): Promise<string | undefined> {
  const { version } = load("../package.json");
  const tried = join(home, "loop-pack/marks/package");
  const current = JSON.parse(read(join(home, "loop-pack/current/manifest.json")) ?? "null");
  const isNewer = version.localeCompare(current?.version ?? "", "en", { numeric: true }) > 0;
  if (
    existsSync(join(home, "loop-pack/builds")) &&
    existsSync(join(home, "extensions/loop-pack.ts")) &&
    (!isNewer || read(tried) === version)
  ) {
    // Otherwise a later rollback would make this version look new.
    if (read(tried) !== version) writeFileSync(tried, version);
    return undefined;
  }
  const running = [process.argv[1] ?? "", process.execPath].find(existsSync) ?? "pi";
  const { program = running, subagents } = current?.pi ?? {};
  // A relative path is a copy that the build has pinned.
  const flags = [
    ...(isAbsolute(program) ? ["--pi", running] : []),
    ...(subagents && isAbsolute(subagents) ? ["--subagents", subagents] : []),
  ];
  console.error(`Installing loop-pack ${version}…`);
  const { stderr } = await promisify(execFile)(load("../binary.js")(), [
    "install",
    "--harness",
    "pi",
    "--home",
    home,
    ...flags,
  ]);
  writeFileSync(tried, version);
  return stderr.trim();
}

export default async (pi: ExtensionAPI) => {
  // The smoke load starts pi with this package too.
  if (process.env.LOOP_PACK_PROBE || process.env.PI_SUBAGENT_CHILD === "1") return;
  const home = getAgentDir();
  const loader = join(home, "extensions/loop-pack.ts");
  const wasFound = existsSync(loader);
  const say = (text: string, level: "info" | "error") =>
    pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text)));
  try {
    const report = await install(home);
    if (report) say(report, "info");
    if (!wasFound) await (await import(loader)).default(pi);
  } catch (cause) {
    const reason = `loop-pack could not be installed: ${cause}\nRemove the cause and restart pi, or run \`pi remove npm:loop-pack\`.`;
    say(reason, "error");
    // Whoever installed it takes it that their calls are guarded.
    if (!wasFound) pi.on("tool_call", () => ({ block: true, reason, terminate: true }));
  }
};
