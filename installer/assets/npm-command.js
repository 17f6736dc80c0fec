#!/usr/bin/env node

const { spawnSync } = require("node:child_process");

try {
  const { error, signal, status } = spawnSync(require("./binary.js")(), process.argv.slice(2), {
    stdio: "inherit",
  });
  if (error) throw error;
  if (signal) process.kill(process.pid, signal);
  process.exitCode = status ?? 2;
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 2;
}
