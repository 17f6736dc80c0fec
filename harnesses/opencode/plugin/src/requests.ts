// Model requests: holds them when told to, and reports their start, progress and end.

import type { Hooks } from "@opencode-ai/plugin";
import type { AssistantMessage, Event as HostEvent, StepFinishPart } from "@opencode-ai/sdk/v2";
import { Throttle } from "../../../bridges/client/throttle.ts";
import type { Event, Failure, StopReason } from "../../../bridges/protocol.d.ts";
import type { Link } from "./host.ts";
import type { Turns } from "./turns.ts";

type Messages = Parameters<NonNullable<Hooks["experimental.chat.messages.transform"]>>[1]["messages"];
type Model = Parameters<NonNullable<Hooks["chat.params"]>>[0]["model"];

/** opencode gives these providers' models no price when the login is a subscription's. */
const SUBSCRIBED_PROVIDERS = ["anthropic", "openai", "github-copilot"];

export class Requests {
  readonly #link: Link;
  readonly #turns: Turns;
  readonly #progress = new Throttle((at) => this.#observe({ kind: "request_progressed", at }));
  /** Ends a hold, when opencode has given the request up. */
  #turn = new AbortController();
  #isOpen = false;
  #isSummary = false;
  #model: Model | undefined;
  /** Tools run within their request, and its usage comes after them. It is reported with the next. */
  #tokens = { input_tokens: 0, output_tokens: 0 };
  /** By the part that it follows. It is added to every later request, so that the provider's cache holds. */
  readonly #advice = new Map<string, string>();

  constructor(link: Link, turns: Turns) {
    this.#link = link;
    this.#turns = turns;
    link.shim.on("report_progress", ({ every_ms }) => this.#progress.every(every_ms));
  }

  expectSummary(): void {
    this.#isSummary = true;
  }

  /** A request is held here first, since later it is too late to add advice. */
  async prepare(messages: Messages): Promise<void> {
    const parts = messages.flatMap((message) => message.parts);
    const last = parts.findLast(({ type }) => type === "tool" || type === "text");
    if (!this.#isSummary && (await this.#awaitRelease()) && last) {
      const advice = await this.#turns.prompts.takeAdvice();
      if (advice) this.#advice.set(last.id, `${this.#advice.get(last.id) ?? ""}\n\n${advice}`);
    }
    for (const part of parts) {
      const advice = this.#advice.get(part.id);
      if (!advice) continue;
      if (part.type === "text") part.text += advice;
      else if (part.type === "tool" && part.state.status === "completed") part.state.output += advice;
      else if (part.type === "tool" && part.state.status === "error") part.state.error += advice;
    }
  }

  async start(model: Model): Promise<void> {
    this.#model = model;
    if (this.#turns.isCompacting) {
      this.#isSummary = false;
      return;
    }
    if (!(await this.#awaitRelease())) return;
    this.#isOpen = true;
    await this.#observe({ kind: "request_started" });
  }

  endAtCall(): void {
    this.#end("tool_use");
  }

  hear(event: HostEvent): void {
    if (event.type === "message.part.delta") this.#progress.note();
    else if (event.type === "session.error") this.#fail(event.properties.error);
    else if (event.type === "session.status") {
      const { status } = event.properties;
      if (status.type === "retry") {
        const retry_after = `${Math.max(0, Math.ceil((status.next - Date.now()) / 1000))}`;
        this.#end("error", { message: status.message, retry_after });
      }
      if (status.type !== "idle") return;
      this.#end("aborted");
      this.#turn.abort();
      this.#turn = new AbortController();
    } else if (event.type === "message.part.updated" && event.properties.part.type === "step-finish") {
      const { tokens, reason } = event.properties.part;
      this.#bill(event.properties.part);
      if (this.#turns.isCompacting) return;
      const input = Math.round(tokens.input + tokens.cache.read + tokens.cache.write);
      const output = Math.round(tokens.output + tokens.reasoning);
      this.#tokens.input_tokens += input;
      this.#tokens.output_tokens += output;
      this.#link.shim.attempt({ type: "tokens", count: input + output });
      if (reason !== "tool-calls") this.#end(reason === "length" ? "length" : "finished");
    }
  }

  #bill({ tokens, cost }: StepFinishPart): void {
    const { id = "", providerID = "", cost: price } = this.#model ?? {};
    const isPriced = price !== undefined && price.input > 0;
    this.#link.shim.attempt({
      type: "usage",
      model: id,
      fresh_tokens: Math.round(tokens.input),
      cache_read_tokens: Math.round(tokens.cache.read),
      cache_write_tokens: Math.round(tokens.cache.write),
      output_tokens: Math.round(tokens.output + tokens.reasoning),
      cost_usd: isPriced ? cost : undefined,
      price: isPriced
        ? {
            input: price.input,
            cache_read: price.cache.read,
            cache_write: price.cache.write || price.input,
            output: price.output,
          }
        : undefined,
      metered: isPriced || !SUBSCRIBED_PROVIDERS.includes(providerID),
      aside: this.#turns.isCompacting,
    });
  }

  /** Resolves to whether the request is still wanted. */
  async #awaitRelease(): Promise<boolean> {
    const { signal } = this.#turn;
    this.endAtCall();
    await this.#link.shim.attempt({ type: "before_request" }, signal);
    await this.#turns.aborting;
    return !signal.aborted;
  }

  #fail(error: AssistantMessage["error"]): void {
    if (!error || error.name === "MessageAbortedError") {
      this.#end("aborted");
      return;
    }
    const {
      message = error.name,
      statusCode,
      responseHeaders,
    } = error.data as Partial<{
      message: string;
      statusCode: number;
      responseHeaders: Record<string, string>;
    }>;
    const cause = error.name === "ContextOverflowError" ? "context_length_exceeded: " : "";
    this.#end("error", {
      message: cause + message,
      http_status: statusCode,
      retry_after: responseHeaders?.["retry-after"],
    });
  }

  #end(reason: StopReason, failure?: Failure): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#progress.reset();
    this.#turns.prompts.acknowledge();
    // A summary is no reply to the turn, and `aborted` is the one ending that says nothing of how that went.
    const stop_reason = this.#isSummary && !failure ? "aborted" : reason;
    const empty = reason !== "tool_use" && this.#turns.text.trim() === "";
    this.#observe({ kind: "request_ended", stop_reason, empty, failure, ...this.#tokens });
    this.#tokens = { input_tokens: 0, output_tokens: 0 };
    this.#isSummary = false;
  }

  #observe(event: Event) {
    return this.#link.shim.attempt({ type: "observe", event });
  }
}
