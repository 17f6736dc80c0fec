// Who follows the conversation: a person, the reader of `opencode run`, or `loop-pack loop`.
//
// `run` prints, and answers questions, for one turn only. The bridge does both for the turns that it
// adds. The runner speaks ACP, which knows only the turns that its client began, so it is told here.

import type { PluginInput } from "@opencode-ai/plugin";
import type { Event as HostEvent, Part } from "@opencode-ai/sdk/v2";
import { printable } from "../../../bridges/client/printable.ts";
import type { Role } from "../../../bridges/protocol.d.ts";

/** `session` is the one that the runner resumes, and `approves` stands for `--auto`. */
export const runner: { session?: string; approves?: boolean } | undefined =
  JSON.parse(process.env.LOOP_PACK_RUNNER ?? "null") ?? undefined;
// An opencode that the agent starts is not the runner's.
delete process.env.LOOP_PACK_RUNNER;

/** What follows `--` is the prompt. */
const words = process.argv.slice(2, process.argv.includes("--") ? process.argv.indexOf("--") : undefined);
/** In the terminal UI the plugin runs in a worker, which has no arguments. */
export const isOneShot =
  words.includes("run") && !words.some((word) => word === "-i" || word === "--interactive");
const approves =
  runner?.approves ?? words.some((word) => /^--(auto|yolo|dangerously-skip-permissions)$/.test(word));
const wantsJson = / --format[ =]json\b/.test(` ${words.join(" ")}`);

type Signal = "began" | "idle" | "output" | "said" | "calls" | "refused" | "read_only";

/** What the audience needs of opencode. */
interface Host {
  client: PluginInput["client"];
  notify(text: string, variant: "warning"): void;
  complain(error: unknown): void;
}

export class Audience {
  readonly isAbsent = isOneShot || runner !== undefined;
  readonly #host: Host;
  readonly #handedOver = Promise.withResolvers<void>();
  #isOurs = runner !== undefined;
  #hasOutput = false;

  constructor(host: Host) {
    this.#host = host;
    if (!isOneShot) this.#handedOver.resolve();
  }

  /** A turn that began before `run` had shut its own down would be shut down with it. */
  get allowsPrompts(): Promise<void> {
    return this.#handedOver.promise;
  }

  /** `run` has seen its turn through. Returns false if it had before. */
  takeOver(): boolean {
    const isFirst = !this.#isOurs;
    this.#isOurs = true;
    this.#handedOver.resolve();
    return isFirst;
  }

  tell(signal: Signal, text = ""): void {
    if (runner)
      console.log(JSON.stringify({ jsonrpc: "2.0", method: "_loop_pack/signal", params: { signal, text } }));
  }

  hear(event: HostEvent, role: Role | undefined): void {
    if (!this.#isOurs || !role) return;
    if (event.type === "message.part.updated" && role === "root") this.#show(event.properties.part);
    if (event.type === "message.part.delta" && !this.#hasOutput) {
      this.#hasOutput = true;
      this.tell("output");
    }
    if (event.type !== "permission.asked") return;
    const { id: permissionID, sessionID: id, permission, patterns } = event.properties;
    const question = `${permission} (${patterns.join(", ")})`;
    if (!approves) this.tell("refused", question);
    if (!approves && !runner)
      this.#host.notify(`permission requested: ${question}; auto-rejecting`, "warning");
    this.#host.client
      .postSessionIdPermissionsPermissionId({
        path: { id, permissionID },
        body: { response: approves ? "once" : "reject" },
      })
      .catch(this.#host.complain);
  }

  #show(part: Part): void {
    const said = part.type === "text" && part.time?.end ? part.text.trim() : "";
    if (runner) {
      if (said) this.tell("said", said);
    } else if (wantsJson) {
      const isCall = part.type === "tool" && ["completed", "error"].includes(part.state.status);
      const type = isCall ? "tool_use" : part.type.replace("-", "_");
      const line = { type, timestamp: Date.now(), sessionID: part.sessionID, part };
      if (said || isCall || type.startsWith("step_")) console.log(JSON.stringify(line));
    } else if (said) console.log(printable(said));
  }
}
