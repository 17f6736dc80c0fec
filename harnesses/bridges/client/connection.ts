// One `loop-pack serve` process: its lines, and the watchdog that ends it when it stops answering.

import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Input, Notice, Output, Results } from "../protocol.d.ts";

const PATIENCE_MS = 10_000;
/** A shim compiles the components when it finds no precompiled copy. */
const OPEN_PATIENCE_MS = 120_000;
const EXIT_PATIENCE_MS = 2_000;
/** A shim that hangs during a wait would otherwise go unnoticed, and its wake would never come. */
const HEARTBEAT_MS = 30_000;
const STDERR_KEPT = 2_000;

type WithoutId<T> = T extends unknown ? Omit<T, "id"> : never;
export type Request<Type = Input["type"]> = WithoutId<Extract<Input, { type: Type }>>;

/** The process ended, or was ended, before it answered. */
export class Lost extends Error {}

interface Outstanding {
  resolve(result: unknown): void;
  reject(error: Error): void;
  parks: boolean;
}

export interface Listener {
  notice(notice: Notice): void;
  lost(error: Lost): void;
}

export class Connection {
  readonly #child;
  readonly #listener: Listener;
  readonly #outstanding = new Map<number, Outstanding>();
  /** The only handle that keeps pi alive, and only while an answer is due. */
  readonly #heartbeat = setInterval(() => this.#ping(), HEARTBEAT_MS);
  #watchdog: NodeJS.Timeout | undefined;
  #lastId = 0;
  #unfinishedLine = "";
  #stderr = "";
  #ended = false;

  constructor(binary: string, home: string, listener: Listener) {
    this.#listener = listener;
    const child = spawn(binary, ["serve", "--home", home]);
    this.#child = child;
    child.on("error", (error) => this.#end(`it could not start (${error.message})`));
    child.on("close", (code, signal) => this.#end(`it ended with ${signal ?? `exit code ${code}`}`));
    // A write to a dead process fails here too, but `close` says why.
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    child.unref();
    // Under Bun they have no such method.
    for (const pipe of child.stdio) (pipe as Socket | null)?.unref?.();
    this.#watch(OPEN_PATIENCE_MS);
  }

  /** A request that is given a signal may park, and is answered early when the signal fires. */
  send<R extends Request>(request: R, signal?: AbortSignal): Promise<Results[R["type"]]> {
    const id = ++this.#lastId;
    const answer = new Promise<unknown>((resolve, reject) => {
      this.#child.stdin.write(`${wellFormed(JSON.stringify({ id, ...request }))}\n`);
      this.#outstanding.set(id, { resolve, reject, parks: signal !== undefined });
    }) as Promise<Results[R["type"]]>;
    this.#heartbeat.ref();
    if (!signal) {
      if (!this.#watchdog) this.#watch(PATIENCE_MS);
      return answer;
    }
    // Silence is no sign of trouble for a parked request, but it is for the ping behind it.
    this.#ping();
    const cancel = () => void this.send({ type: "cancel", request: id }).catch(() => {});
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    return answer.finally(() => signal.removeEventListener("abort", cancel));
  }

  /** Lets the shim finish what it has been sent. */
  async close(): Promise<void> {
    this.#watch(EXIT_PATIENCE_MS);
    this.#child.ref();
    this.#child.stdin.end();
    await once(this.#child, "close").catch(() => {});
  }

  #ping(): void {
    // The listener hears of a failure.
    this.send({ type: "ping" }).catch(() => {});
  }

  #read(text: string): void {
    // Not readline: it also splits at U+2028, which JSON leaves unescaped.
    const lines = (this.#unfinishedLine + text).split("\n");
    this.#unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      if (this.#ended) return;
      try {
        this.#receive(JSON.parse(line));
      } catch (error) {
        this.#end(`it sent a line that could not be used (${error})`);
      }
    }
  }

  #receive(output: Output): void {
    if ("notice" in output) {
      if (output.notice === "busy") this.#watch(output.ms + PATIENCE_MS);
      else this.#listener.notice(output);
      return;
    }
    const id = output.id ?? 0;
    const request = this.#outstanding.get(id);
    this.#outstanding.delete(id);
    if ("error" in output) request?.reject(new Error(output.error));
    else request?.resolve(output.result);
    if (this.#outstanding.size === 0) this.#heartbeat.unref();
    this.#watch([...this.#outstanding.values()].some(({ parks }) => !parks) ? PATIENCE_MS : undefined);
  }

  #watch(patienceMs: number | undefined): void {
    clearTimeout(this.#watchdog);
    this.#watchdog = undefined;
    if (patienceMs === undefined) return;
    const giveUp = () => this.#end(`it did not answer for ${Math.round(patienceMs / 1000)} s`);
    this.#watchdog = setTimeout(giveUp, patienceMs);
  }

  #end(what: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#watch(undefined);
    clearInterval(this.#heartbeat);
    this.#child.kill("SIGKILL");
    const error = new Lost(`the loop-pack shim stopped: ${what}. ${this.#stderr}`.trim());
    this.#listener.lost(error);
    for (const request of this.#outstanding.values()) request.reject(error);
  }
}

/** Replaces lone surrogates as Node does when it runs a command, so the guard sees what would run. */
function wellFormed(json: string): string {
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (found) => (found === "\\\\" ? found : "\ufffd"));
}
