// Times verdicts through the bridge's connection, each beside the same line sent through `cat`.
// Takes the binary, the home and a JSON list of commands. Prints pairs of milliseconds.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Connection } from "../client/connection.ts";

const PASSES = 10;

const [binary = "", home = "", list = ""] = process.argv.slice(2);
const commands: string[] = JSON.parse(readFileSync(list, "utf8"));
const cat = spawn("cat");
const shim = new Connection(binary, home, { notice() {}, lost() {} });
const cwd = process.cwd();
await shim.send({ type: "open", protocol: 1, harness: "pi", conversation: "bench", role: "root", cwd });

async function time(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

const samples: [number, number][] = [];
for (const command of Array.from({ length: PASSES }, () => commands).flat()) {
  const request = { type: "tool_call", call: { id: "call", name: "bash", arguments: { command } } } as const;
  const echo = () => {
    cat.stdin.write(`${JSON.stringify(request)}\n`);
    return once(cat.stdout, "data");
  };
  samples.push([await time(() => shim.send(request)), await time(echo)]);
}
cat.stdin.end();
await shim.close();
console.log(JSON.stringify(samples));
