// opencode serves many sessions from one process. Each gets a shim, when it is first heard of.

import type { Event as HostEvent } from "@opencode-ai/sdk/v2";
import type { Call } from "../../../bridges/protocol.d.ts";
import { isOneShot, runner } from "./audience.ts";
import type { Host, Link } from "./host.ts";
import { Requests } from "./requests.ts";
import { ToolCalls } from "./tool-calls.ts";
import { Turns } from "./turns.ts";

export class Conversation {
  readonly link: Link;
  /** The pack's name for it. A lane's follows its root's. */
  readonly name: string;
  readonly turns: Turns;
  readonly requests: Requests;
  readonly #calls: ToolCalls;

  constructor(link: Link, name: string, rested: () => void) {
    this.link = link;
    this.name = name;
    this.turns = new Turns(link, rested);
    this.requests = new Requests(link, this.turns);
    this.#calls = new ToolCalls(link);
    link.shim.on("opened", (opened) => {
      link.opened = opened;
    });
    link.shim.on("notify", ({ text, is_warning }) => link.host.notify(text, is_warning ? "warning" : "info"));
    // A shim that keeps failing to start says the same thing each time.
    let lastLoss = "";
    link.shim.on("lost", ({ message }) => {
      if (message !== lastLoss) link.host.notify(message, "error");
      lastLoss = message;
    });
  }

  hear(event: HostEvent): void {
    this.requests.hear(event);
    this.#calls.hear(event);
    this.turns.hear(event);
  }

  /** Resolves to the reason for a block. Rejects when there is no verdict. */
  judge(call: Call): Promise<string | undefined> {
    this.requests.endAtCall();
    return this.#calls.judge(call);
  }
}

export class Conversations {
  readonly host: Host;
  readonly #opening = new Map<string, Promise<Conversation>>();
  readonly #open = new Map<string, Conversation>();

  constructor(host: Host) {
    this.host = host;
  }

  find(id: string | undefined): Conversation | undefined {
    return this.#open.get(id ?? "");
  }

  open(id: string): Promise<Conversation> {
    const opening = this.#opening.get(id) ?? this.#start(id);
    this.#opening.set(id, opening);
    opening.catch(() => this.#opening.delete(id));
    return opening;
  }

  /** A server has this plugin for every folder, and only one of them has the session. */
  async resume(id: string): Promise<void> {
    const { data } = await this.host.client.session.get({ path: { id } });
    if (data?.directory === this.host.directory) await this.open(id);
  }

  close(id: string): void {
    this.find(id)?.link.shim.close();
    this.#open.delete(id);
    this.#opening.delete(id);
  }

  /** opencode is ending this folder's turns. `run` exits once this returns. */
  async outlast(): Promise<void> {
    if (isOneShot && !this.host.audience.takeOver()) return;
    await Promise.all([...this.#open.values()].map(({ turns }) => turns.outlast()));
  }

  async #start(id: string): Promise<Conversation> {
    const { host } = this;
    const { data } = await host.client.session.get({ path: { id }, throwOnError: true });
    const parent = data.parentID ? await this.open(data.parentID) : undefined;
    const [role, name] = parent ? (["lane", `${parent.name}/${id}`] as const) : (["root", id] as const);
    // Before the lane's own shim starts, or a root that stops meanwhile would be nudged.
    const agent = (data as { agent?: string }).agent ?? "";
    await parent?.link.shim.attempt({ type: "observe", event: { kind: "lane_started", id, agent } });
    // The runner has begun the loop already, and a fresh opening would pass for a restart.
    const shim = host.startShim(name, role, !parent && runner !== undefined && runner.session !== id);
    const conversation = new Conversation({ id, role, host, shim }, name, () => {
      if (!parent) return;
      parent.link.shim.attempt({ type: "observe", event: { kind: "lane_ended", id } });
      this.close(id);
    });
    await shim.attempt({ type: "ping" });
    // Lanes end with the process that ran them.
    for (const lane of conversation.link.opened?.lanes ?? [])
      shim.attempt({ type: "observe", event: { kind: "lane_ended", id: lane } });
    this.#open.set(id, conversation);
    return conversation;
  }
}
