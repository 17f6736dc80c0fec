// Compactions. The next request must have what the pack restates, and a run that one falls in must go on.

import { setTimeout as sleep } from "node:timers/promises";
import { COMPACTION_PATIENCE_MS } from "../../../bridges/client/shim.ts";
import type { Link } from "./link.ts";

/** pi has no event for being idle again after a compaction. */
const IDLE_AGAIN_GAP_MS = 100;

interface Turns {
  /** Returns whether a run has just been aborted, which then no longer counts as an interrupt. */
  takeInterrupt(): boolean;
  settle(): Promise<void>;
}

/** Compacts for the pack. Resolves once that has worked, failed or been given up. */
export function compact({ ctx }: Link): Promise<void> {
  return new Promise((resolve) => {
    const overdue = setTimeout(() => ctx.abort(), COMPACTION_PATIENCE_MS).unref();
    const end = () => resolve(clearTimeout(overdue));
    ctx.compact({ onComplete: end, onError: end });
  });
}

export function followCompactions({ pi, ctx, shim, display }: Link, turns: Turns): void {
  let hasCalls = false;
  /** `/compact` aborts the run, and starts none afterwards. */
  let hasCutRun = false;

  pi.on("turn_end", ({ toolResults }) => {
    hasCalls = toolResults.length > 0;
  });
  pi.on("agent_end", () => {
    hasCalls = false;
  });
  pi.on("session_before_compact", ({ reason }) => {
    hasCutRun = reason === "manual" && turns.takeInterrupt();
  });
  pi.on("session_compact", async ({ reason, willRetry }) => {
    await shim.attempt({ type: "observe", event: { kind: "compacted" } });
    if (reason === "manual") return endManual();
    // After the last answer, a message would start a request of its own.
    if (!hasCalls && !willRetry) return;
    const advice = await shim.attempt({ type: "take_advice" });
    if (advice?.message) pi.sendMessage(display.present(advice.message), { deliverAs: "steer" });
  });
  pi.on("session_compact_failed", ({ reason }) => {
    if (reason === "manual") endManual();
  });

  /** One that has nothing to compact fails before it is announced. */
  function endManual(): void {
    if (hasCutRun || turns.takeInterrupt()) carryOn().catch(() => {});
    hasCutRun = false;
  }

  /** As after any other stop. Rejects if the session ends meanwhile. */
  async function carryOn(): Promise<void> {
    do await sleep(IDLE_AGAIN_GAP_MS, undefined, { signal: shim.closed });
    while (!ctx.isIdle());
    const stop = await shim.attempt({ type: "before_settle", ending: "completed", text: "" });
    if (!stop?.message) return turns.settle();
    const advice = await shim.attempt({ type: "take_advice" });
    const text = [advice?.message?.text, stop.message.text].filter(Boolean).join("\n\n");
    pi.sendMessage(display.present({ ...stop.message, text }), { triggerTurn: true });
  }
}
