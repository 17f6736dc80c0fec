// The two ends of a run: a person's input, and the stop that the pack may turn into a continuation.

import type { Request } from "../../../bridges/client/connection.ts";
import { RETRY_GAP_MS } from "../../../bridges/client/shim.ts";
import type { Ending } from "../../../bridges/protocol.d.ts";
import { followCompactions } from "./compactions.ts";
import { rewordHeldReports } from "./lanes.ts";
import type { Link } from "./link.ts";
import { textOf, wakesIn } from "./messages.ts";
import { Wakes } from "./wakes.ts";

/**
 * pi also aborts a run when it quits or is sent SIGTERM, and says so only afterwards. That is no
 * request for quiet: the conversation must resume as it would after a crash.
 */
const SHUTDOWN_FOLLOWS_MS = 1_000;

export function followTurns(link: Link): Wakes {
  const { pi, ctx, shim, display } = link;
  const wakes = new Wakes(link);
  const notePackAbort = rewordHeldReports(link);
  let last = { text: "", failed: false };
  /** pi reports Esc and an extension's abort alike. */
  let abortedByPack = false;
  /** A stop that the shim did not answer. A loop would otherwise end there without a word. */
  let missedStop: Request<"before_settle"> | undefined;
  /** A prompt that came while the shim was down. A paused loop would otherwise stay paused. */
  let missedInput: Request<"input"> | undefined;
  let unreportedInterrupt: NodeJS.Timeout | undefined;

  async function settle(ending: Ending) {
    await shim.attempt({ type: "observe", event: { kind: "settled", ending } });
    if (!shim.closed.aborted) await wakes.settled(ending);
  }

  async function reportInterrupt() {
    if (!unreportedInterrupt) return;
    clearTimeout(unreportedInterrupt);
    unreportedInterrupt = undefined;
    await settle("interrupted");
  }

  async function admit(input: Request<"input">): Promise<boolean> {
    const answer = await shim.attempt(input);
    missedInput = answer ? undefined : input;
    if (answer?.refusal) display.notify(answer.refusal, "error");
    return !answer?.refusal;
  }

  pi.on("input", async ({ text, source }) => {
    await reportInterrupt();
    if (source === "extension") return undefined;
    if (await admit({ type: "input", text })) return undefined;
    if (!ctx.hasUI) process.exitCode = 1;
    return { action: "handled" };
  });

  pi.on("before_agent_start", async (event) => {
    await reportInterrupt();
    missedStop = undefined;
    // A wake already carries the advice that was waiting.
    if (event.messageType === "custom" && wakesIn(event.message)) return undefined;
    const advice = await shim.attempt({ type: "take_advice" });
    return advice?.message ? { message: display.present(advice.message) } : undefined;
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    last = { text: textOf(message.content), failed: message.stopReason === "error" };
  });

  // A request is held here first, since later it is too late to add advice or a person's words.
  pi.on("turn_end", async ({ entries, toolResults }) => {
    const signal = ctx.signal ?? shim.closed;
    if (toolResults.length === 0 || signal.aborted) return undefined;
    await shim.attempt({ type: "before_request" }, signal);
    const advice = signal.aborted ? undefined : await shim.attempt({ type: "take_advice" });
    if (!advice?.message) return undefined;
    return { entries: [...entries, { type: "custom_message" as const, ...display.present(advice.message) }] };
  });

  pi.on("agent_before_settle", async ({ entries, context, outcome, continue: continued }) => {
    if (outcome === "aborted") return undefined;
    const stop: Request<"before_settle"> = {
      type: "before_settle",
      ending: outcome === "error" ? "failed" : "completed",
      text: last.text,
      continued: continued || context.pendingMessages.length > 0,
    };
    const answer = await shim.attempt(stop);
    missedStop = undefined;
    if (!answer) miss(stop);
    if (!answer?.message) return undefined;
    const advice = await shim.attempt({ type: "take_advice" });
    const messages = advice?.message ? [advice.message, answer.message] : [answer.message];
    const added = messages.map((message) => ({
      type: "custom_message" as const,
      ...display.present(message),
    }));
    return { entries: [...entries, ...added], continue: true };
  });

  function miss(stop: Request<"before_settle">) {
    missedStop = stop;
    setTimeout(replay, RETRY_GAP_MS).unref();
  }

  async function replay() {
    if (missedInput) await admit(missedInput);
    const stop = missedStop;
    if (!stop || shim.closed.aborted || !ctx.isIdle()) return;
    missedStop = undefined;
    const answer = await shim.attempt(stop);
    if (shim.closed.aborted) return;
    if (!answer && ctx.isIdle()) miss(stop);
    if (answer?.message) pi.sendMessage(display.present(answer.message), { triggerTurn: true });
  }
  shim.on("opened", replay);

  shim.on("abort", () => {
    if (ctx.isIdle() || ctx.signal?.aborted) return;
    abortedByPack = true;
    ctx.abort();
  });

  pi.on("agent_settled", async ({ aborted }) => {
    const interrupted = aborted && !abortedByPack;
    abortedByPack = false;
    wakes.acknowledge();
    if (aborted && !interrupted) notePackAbort();
    if (interrupted) unreportedInterrupt = setTimeout(reportInterrupt, SHUTDOWN_FOLLOWS_MS).unref();
    else if (aborted) await settle("aborted");
    else await settle(last.failed ? "failed" : "completed");
  });
  pi.on("session_shutdown", () => clearTimeout(unreportedInterrupt));

  followCompactions(link, {
    takeInterrupt() {
      const wasPending = unreportedInterrupt !== undefined;
      clearTimeout(unreportedInterrupt);
      unreportedInterrupt = undefined;
      return wasPending;
    },
    settle: () => settle("completed"),
  });
  return wakes;
}
