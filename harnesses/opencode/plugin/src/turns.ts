// The two ends of a turn: a prompt, and the stop that the pack may follow with another.
//
// No hook comes before a stop, so a continuation and a wake are both prompts to an idle session.

import { setTimeout as pause } from "node:timers/promises";
import type { Hooks } from "@opencode-ai/plugin";
import type { AssistantMessage, Event as HostEvent } from "@opencode-ai/sdk/v2";
import { RETRY_GAP_MS } from "../../../bridges/client/shim.ts";
import type { Ending } from "../../../bridges/protocol.d.ts";
import { isOneShot, runner } from "./audience.ts";
import { compact } from "./compaction.ts";
import type { Link } from "./host.ts";
import { OURS, Prompts } from "./prompts.ts";

type Prompt = Parameters<NonNullable<Hooks["chat.message"]>>[1];

/** opencode aborts a turn when it quits too. That is no request for quiet, and is never reported. */
const QUIT_FOLLOWS_MS = 1_000;
/** After an error it says `idle` once while the turn is still ending, and a prompt sent then is lost. */
const CLEAN_UP_MS = 3_000;

export class Turns {
  readonly prompts: Prompts;
  /** The session is busy with a compaction that the pack asked for, which is no turn. */
  isCompacting = false;
  readonly #link: Link;
  readonly #rested: () => void;
  #isBusy = false;
  /** Counts turns and prompts, so that what was decided for an earlier one is dropped. */
  #epoch = 0;
  #reply: AssistantMessage | undefined;
  readonly #said = new Map<string, string>();
  #abort: Promise<unknown> | undefined;
  #cleanUp: NodeJS.Timeout | undefined;
  #isInterrupted = false;
  #wasPrompted = false;
  /** Stops and wakes are seen to one at a time. */
  #work: Promise<void> = Promise.resolve();
  #over: PromiseWithResolvers<void> | undefined;

  /** `rested` is called when a turn has ended and nothing continues it. */
  constructor(link: Link, rested: () => void) {
    this.#link = link;
    this.#rested = rested;
    this.prompts = new Prompts(link, () => this.#over?.resolve());
    if (!isOneShot && link.role === "root") link.shim.on("wake_ready", () => this.#then(() => this.#wake()));
    link.shim.on("abort", () => {
      if (this.#isBusy)
        this.#abort ??= link.host.client.session.abort({ path: { id: link.id } }).catch(link.host.complain);
    });
  }

  /** The text of the latest reply. */
  get text(): string {
    return [...this.#said.values()].join("\n");
  }

  /** Lasts until an abort that the pack asked for has taken hold. */
  get aborting(): Promise<unknown> | undefined {
    return this.#abort;
  }

  async admit(message: Prompt["message"], parts: Prompt["parts"]): Promise<void> {
    const { shim, host, opened } = this.#link;
    // opencode goes on from the summary to this prompt without a rest.
    this.isCompacting = false;
    this.#epoch += 1;
    this.#wasPrompted = true;
    await this.#reportInterrupt();
    const texts = parts.filter((part) => part.type === "text");
    const typed = texts.filter((part) => !part.synthetic && !part.metadata?.[OURS]).map(({ text }) => text);
    if (typed.length > 0) {
      const refusal = (await shim.attempt({ type: "input", text: asTyped(typed.join("\n")) }))?.refusal;
      if (refusal) host.notify(refusal, "error");
      if (refusal) throw new Error(refusal);
    }
    // opencode offers every tool to every session, and a lane has fewer.
    const hidden = host.offer?.tools.filter(
      ({ name }) => opened && !opened.tools.some((tool) => tool.name === name),
    );
    for (const { name } of hidden ?? []) message.tools = { ...message.tools, [name]: false };
    const last = parts.at(-1);
    const advice = last && (await this.prompts.takeAdvice());
    if (!advice) return;
    const { sessionID, id: messageID } = message;
    parts.push({ id: `${last.id}a`, sessionID, messageID, type: "text", text: advice, synthetic: true });
  }

  hear(event: HostEvent): void {
    if (this.isCompacting && event.type !== "session.compacted") return;
    if (event.type === "message.updated" && event.properties.info.role === "assistant") {
      const { info } = event.properties;
      if (info.id !== this.#reply?.id && info.time.completed) return;
      if (info.id !== this.#reply?.id) this.#said.clear();
      this.#reply = info;
    } else if (event.type === "message.part.updated") {
      const { part } = event.properties;
      if (part.type === "text" && part.messageID === this.#reply?.id) this.#said.set(part.id, part.text);
    } else if (event.type === "session.compacted") {
      this.#link.shim.attempt({ type: "observe", event: { kind: "compacted" } });
    } else if (event.type === "session.status") {
      clearTimeout(this.#cleanUp);
      if (event.properties.status.type !== "idle") this.#begin();
      else if (!this.#reply || this.#reply.time.completed) this.#end();
      else this.#cleanUp = setTimeout(() => this.#end(), CLEAN_UP_MS);
    }
  }

  /** No more events come for the turn. A one-shot run then stays for as long as anything can wake it. */
  async outlast(): Promise<void> {
    this.#end();
    if (isOneShot) await this.#over?.promise;
  }

  #begin(): void {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#epoch += 1;
    this.#reply = this.#abort = undefined;
    this.#over ??= Promise.withResolvers();
    this.prompts.began();
    if (this.#link.role === "root") this.#link.host.audience.tell("began");
  }

  #end(): void {
    if (!this.#isBusy) return;
    this.#isBusy = false;
    clearTimeout(this.#cleanUp);
    const isTurn = this.#wasPrompted || this.#reply?.finish || this.#reply?.error;
    this.#wasPrompted = false;
    // A person's `!command` keeps the session busy too, and is no turn.
    if (!isTurn && !isOneShot && !runner && this.#link.role === "root") {
      this.#then(() => this.#wake());
      return;
    }
    const { error, finish } = this.#reply ?? { error: { name: "UnknownError" } };
    const wasCut = error ? error.name === "MessageAbortedError" : !finish;
    const ending = wasCut ? (this.#abort ? "aborted" : "interrupted") : error ? "failed" : "completed";
    const [epoch, text] = [this.#epoch, this.text];
    this.#isInterrupted = ending === "interrupted";
    this.#then(() => this.#stop(ending, text, epoch));
  }

  #then(step: () => Promise<void>): void {
    this.#work = this.#work.then(step).catch(this.#link.host.complain);
  }

  async #stop(ending: Ending, text: string, epoch: number): Promise<void> {
    const { shim, host, role } = this.#link;
    if (role === "root") await host.audience.allowsPrompts;
    await this.prompts.acknowledge();
    while (role === "root" && (ending === "completed" || ending === "failed") && !shim.closed.aborted) {
      const answer = await shim.attempt({
        type: "before_settle",
        ending,
        text,
        continued: epoch !== this.#epoch,
      });
      if (answer?.message) return this.prompts.send(answer.message, [], this.#isBusy);
      if (answer || isOneShot || epoch !== this.#epoch) break;
      // A loop would otherwise end here without a word.
      await pause(RETRY_GAP_MS);
    }
    if (ending === "interrupted") await pause(QUIT_FOLLOWS_MS).then(() => this.#reportInterrupt());
    else if (epoch === this.#epoch)
      await shim.attempt({ type: "observe", event: { kind: "settled", ending } });
    if (this.#isBusy) return;
    if (role === "root") host.audience.tell("idle");
    if (role === "root" && isOneShot) process.exitCode = ending === "completed" ? 0 : 1;
    this.#rested();
    if (role === "root" && !(isOneShot && ending === "interrupted")) await this.#wake();
    else this.#over?.resolve();
  }

  async #reportInterrupt(): Promise<void> {
    if (!this.#isInterrupted) return;
    this.#isInterrupted = false;
    await this.#link.shim.attempt({ type: "observe", event: { kind: "settled", ending: "interrupted" } });
  }

  async #compact(): Promise<void> {
    if (this.#isBusy) return;
    this.isCompacting = true;
    const voice = this.prompts.voice();
    await voice.then(({ model }) => compact(this.#link, model)).catch(this.#link.host.complain);
    this.isCompacting = false;
  }

  async #wake(): Promise<void> {
    const { shim, host } = this.#link;
    if (this.#isBusy || this.prompts.isSending || shim.closed.aborted) return;
    const pull = () =>
      shim.attempt({ type: "next_wake", wait: isOneShot }, isOneShot ? shim.closed : undefined);
    const answer = (await this.prompts.acknowledge()) ? await pull() : undefined;
    if (answer?.compact) {
      await this.#compact();
      return this.#wake();
    }
    if (answer?.wake)
      return this.#isBusy ? undefined : this.prompts.send(answer.wake.message, answer.wake.ids);
    if (isOneShot) {
      if (!answer)
        host.notify("loop-pack is down, so this run cannot wait for its timers or watchers.", "error");
      this.#over?.resolve();
    } else if (!answer) setTimeout(() => this.#then(() => this.#wake()), RETRY_GAP_MS).unref();
  }
}

/** `run` puts quotes around each argument that has a space. */
function asTyped(text: string): string {
  const quoted = isOneShot ? /^"((?:[^"]|\\")*)"$/s.exec(text)?.[1] : undefined;
  return quoted?.replaceAll('\\"', '"') ?? text;
}
