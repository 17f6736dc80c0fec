// The shim as the rest of the bridge sees it: one that comes back when it dies or hangs.

import { EventEmitter } from "node:events";
import type { Notice, Opened, Results } from "../protocol.d.ts";
import { Connection, Lost, type Request } from "./connection.ts";

/** Before asking again for what failed, perhaps because the store was locked or the disk full. */
export const RETRY_GAP_MS = 5_000;
/** Wakes wait for a compaction that the pack asked for, so one that hangs is given up. */
export const COMPACTION_PATIENCE_MS = 10 * 60_000;
const FIRST_RESTART_MS = 100;
const LONGEST_RESTART_MS = 15_000;

type Events = { [N in Notice as N["notice"]]: [N] } & { opened: [Opened]; lost: [Error] };

export class Shim extends EventEmitter<Events> {
  readonly #binary: string;
  readonly #home: string;
  readonly #describe: () => Request<"open">;
  readonly #life = new AbortController();
  #connection: Connection | undefined;
  /** Why the last shim never opened. Requests fail with it at once, until the next attempt. */
  #failure: Error | undefined;
  #restart: NodeJS.Timeout | undefined;
  #restartMs = FIRST_RESTART_MS;
  #wasOpen = false;

  constructor(binary: string, home: string, describe: () => Request<"open">) {
    super();
    this.#binary = binary;
    this.#home = home;
    this.#describe = describe;
  }

  /** Fires when pi's session ends. From then on its `pi` and `ctx` throw. */
  get closed(): AbortSignal {
    return this.#life.signal;
  }

  /** Sends a request, and sends it once more if the shim is lost meanwhile. */
  async ask<R extends Request>(request: R, signal?: AbortSignal): Promise<Results[R["type"]]> {
    try {
      return await this.askOnce(request, signal);
    } catch (error) {
      if (error instanceof Lost) return this.askOnce(request, signal);
      throw error;
    }
  }

  async askOnce<R extends Request>(request: R, signal?: AbortSignal): Promise<Results[R["type"]]> {
    this.closed.throwIfAborted();
    if (this.#failure) throw this.#failure;
    return (this.#connection ?? this.#start()).send(request, signal);
  }

  /** For everything but verdicts: pi carries on without an answer, and `lost` tells the person. */
  attempt<R extends Request>(request: R, signal?: AbortSignal): Promise<Results[R["type"]] | undefined> {
    return this.ask(request, signal).catch(() => undefined);
  }

  async close(): Promise<void> {
    this.#life.abort();
    this.removeAllListeners();
    clearTimeout(this.#restart);
    await this.#connection?.close();
  }

  #start(): Connection {
    clearTimeout(this.#restart);
    const started = Date.now();
    // A shim that takes over from a working one finds everything in the store, and nothing was missed.
    const open = { ...this.#describe(), ...(this.#wasOpen && { takeover: true }) };
    this.#wasOpen = false;
    const connection = new Connection(this.#binary, this.#home, {
      notice: (notice) => (this as EventEmitter).emit(notice.notice, notice),
      lost: (error) => this.#lost(error, Date.now() - started),
    });
    this.#connection = connection;
    const opened = (result: Opened) => {
      this.#wasOpen = true;
      this.emit("opened", result);
    };
    // A shim that cannot open exits, so `lost` reports it.
    connection.send(open).then(opened, () => {});
    return connection;
  }

  #lost(error: Error, livedMs: number): void {
    this.#connection = undefined;
    if (this.closed.aborted) return;
    if (!this.#wasOpen) this.#failure = error;
    const stable = this.#wasOpen && livedMs > LONGEST_RESTART_MS;
    this.#restartMs = stable ? FIRST_RESTART_MS : Math.min(this.#restartMs * 2, LONGEST_RESTART_MS);
    const restart = () => {
      this.#failure = undefined;
      this.attempt({ type: "ping" });
    };
    this.#restart = setTimeout(restart, this.#restartMs).unref();
    this.emit("lost", error);
  }
}
