// Carries wakes from the shim's outbox into pi.
//
// pi strands or discards a message that is sent while it is busy. So a wake stays in the outbox,
// where it can still be cancelled or merged, until pi is idle, and leaves once it is in the transcript.

import { RETRY_GAP_MS } from "../../../bridges/client/shim.ts";
import type { Ending, Wake } from "../../../bridges/protocol.d.ts";
import { compact } from "./compactions.ts";
import { LANE_ENDED } from "./lanes.ts";
import type { Link } from "./link.ts";
import { endsWithWake, wakesIn } from "./messages.ts";

/** pi is idle while it prepares a prompt, and rejects the prompt if a run starts meanwhile. */
const PROMPT_HEAD_START_MS = 1_000;
/** `sendMessage` reports no failure. A wake that has not shown up by then is offered again. */
const OFFER_PATIENCE_MS = 5_000;
/** pi has no event for being idle again after a compaction or a branch summary. */
const IDLE_CHECK_MS = 100;

/** Starts a turn for what is in the transcript already. */
function reminder(text: string): Wake {
  return { ids: [], message: { kind: "loop-pack", text, details: {} } };
}

export class Wakes {
  readonly #link: Link;
  /** The outbox may hold something. */
  #ready = false;
  #running = false;
  #pulling = false;
  /** Sent to pi, and not yet in its transcript. */
  #offered = false;
  /** Owed to the model since pi was restarted, unless it runs anyway. */
  #unanswered: Wake | undefined;
  #hasRun = false;
  readonly #unacknowledged = new Set<string>();
  /** A prompt on pi's command line is sent just after start-up. */
  #notBefore = performance.now() + PROMPT_HEAD_START_MS;
  #timer: NodeJS.Timeout | undefined;

  constructor(link: Link) {
    this.#link = link;
    const { pi, ctx, shim } = link;
    // Without a UI, pi serves one prompt and exits, so wakes come only through `settled`.
    if (ctx.hasUI) shim.on("wake_ready", () => this.#expect());
    if (endsWithWake(ctx)) this.#remind("pi was restarted before you answered the message above.");
    pi.on("input", () => {
      if (ctx.isIdle()) this.#notBefore = performance.now() + PROMPT_HEAD_START_MS;
    });
    pi.on("agent_start", () => {
      this.#running = this.#hasRun = true;
      this.#unanswered = undefined;
    });
    pi.on("message_end", ({ message }) => {
      const ids = message.role === "custom" ? wakesIn(message) : undefined;
      if (!ids) return;
      this.#offered = false;
      for (const id of ids) this.#unacknowledged.add(id);
    });
    // pi writes a message to its session file only after `message_end`.
    pi.on("before_provider_request", () => void this.acknowledge());
    pi.on("session_shutdown", () => clearTimeout(this.#timer));
  }

  /** pi-subagents puts its report in the transcript, but starts no turn for it. */
  laneWasMissed(): void {
    this.#remind("A subagent ended while pi was closed. If its report is not above, ask for its status.");
  }

  #remind(text: string): void {
    if (this.#hasRun || !this.#link.ctx.hasUI) return;
    this.#unanswered ??= reminder(text);
    this.#expect();
  }

  /** Resolves to whether the outbox is rid of all that pi has taken. */
  async acknowledge(): Promise<boolean> {
    const ids = [...this.#unacknowledged];
    if (ids.length === 0) return true;
    if (!(await this.#link.shim.attempt({ type: "acknowledge", ids }))) return false;
    for (const id of ids) this.#unacknowledged.delete(id);
    return true;
  }

  /** Without the acknowledgement, the last wake would come again. */
  async #pull(wait: boolean, signal?: AbortSignal) {
    if (!(await this.acknowledge())) return undefined;
    return this.#link.shim.attempt({ type: "next_wake", wait }, signal);
  }

  async settled(ending: Ending): Promise<void> {
    this.#running = false;
    // An offer can be queued behind another extension's run, which is the one that just ended.
    this.#notBefore = this.#offered ? performance.now() + OFFER_PATIENCE_MS : 0;
    if (this.#link.ctx.hasUI) this.#expect();
    else if (!this.#offered && ending !== "interrupted") await this.#park();
  }

  #expect(): void {
    this.#ready = true;
    this.#checkIn(0);
  }

  #checkIn(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#deliver(), delayMs);
  }

  #isFree(): boolean {
    return !this.#running && this.#link.ctx.isIdle() && performance.now() >= this.#notBefore;
  }

  async #deliver(): Promise<void> {
    const { shim } = this.#link;
    if (!this.#ready || this.#running || this.#pulling) return;
    if (this.#isFree()) {
      this.#ready = false;
      this.#pulling = true;
      const answer = await this.#pull(false);
      if (answer?.compact) await compact(this.#link);
      this.#pulling = false;
      if (shim.closed.aborted) return;
      const wake = answer?.wake ?? this.#unanswered;
      if (wake || !answer || answer.compact) this.#ready = true;
      if (!wake && !answer) return this.#checkIn(RETRY_GAP_MS);
      if (wake && this.#isFree()) this.#offer(wake);
    }
    this.#checkIn(IDLE_CHECK_MS);
  }

  /** Keeps a one-shot run alive for as long as something can still wake it. */
  async #park(): Promise<void> {
    const { pi, shim, display } = this.#link;
    // pi holds back pi-subagents' report of a lane until this returns.
    const reported = new AbortController();
    const stopListening = pi.events.on(LANE_ENDED, () => reported.abort());
    const answer = await this.#pull(true, reported.signal);
    if (shim.closed.aborted) return;
    stopListening();
    if (answer?.wake) this.#offer(answer.wake);
    if (!answer)
      display.notify("loop-pack is down, so this run cannot wait for its timers or watchers.", "error");
  }

  #offer({ ids, message }: Wake): void {
    this.#offered = true;
    this.#notBefore = performance.now() + OFFER_PATIENCE_MS;
    this.#link.pi.sendMessage(this.#link.display.present(message, ids), { triggerTurn: true });
  }
}
