// Model requests: holds them when told to, and reports their start, progress and end.

import { type AssistantMessage, isContextOverflow } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Throttle } from "../../../bridges/client/throttle.ts";
import type { Event, Failure, StopReason } from "../../../bridges/protocol.d.ts";
import type { Link } from "./link.ts";
import { textOf } from "./messages.ts";
import { bill, followAsides } from "./usage.ts";

const STOP_REASONS: Record<string, StopReason> = {
  toolUse: "tool_use",
  length: "length",
  error: "error",
  aborted: "aborted",
};
const PRIORITY_PROVIDERS = ["openai", "openai-codex"];

export function followRequests(link: Link): void {
  const { pi, ctx, shim } = link;
  const observe = (event: Event) => shim.attempt({ type: "observe", event });
  const progress = new Throttle((at) => observe({ kind: "request_progressed", at }));
  /** Cache warming also passes through `before_provider_request`, but outside a turn's one request. */
  let stage: "none" | "expected" | "sent" = "none";
  let response: Omit<Failure, "message"> = {};

  pi.on("turn_start", () => {
    stage = "expected";
    response = {};
  });
  pi.on("before_provider_request", async () => {
    if (stage !== "expected") return;
    stage = "none";
    const signal = ctx.signal ?? shim.closed;
    await shim.attempt({ type: "before_request" }, signal);
    if (signal.aborted) return;
    stage = "sent";
    await observe({ kind: "request_started" });
  });
  pi.on("after_provider_response", ({ status, headers }) => {
    response = { http_status: status, retry_after: headers["retry-after"] };
  });
  shim.on("report_progress", ({ every_ms }) => progress.every(every_ms));
  pi.on("message_update", ({ assistantMessageEvent: update }) => {
    if (!("delta" in update) || update.delta !== "") progress.note();
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const announced = stage === "sent";
    stage = "none";
    progress.reset();
    if (!announced && message.stopReason === "aborted") return;
    // It failed before it was sent, or its provider does not announce requests.
    if (!announced) observe({ kind: "request_started" });
    bill(link, message.usage, false);
    observe(ended(message, response));
  });
  pi.on("session_shutdown", () => progress.reset());
  followSummaries(pi, observe);
  followAsides(link);

  if (process.env.LOOP_PACK_FAST === "1") {
    pi.on("before_provider_request", ({ payload }) => {
      const hasTier = PRIORITY_PROVIDERS.includes(ctx.model?.provider ?? "");
      return hasTier ? { ...(payload as object), service_tier: "priority" } : undefined;
    });
  }
}

/** A compaction inside a run is a request too, and can hang like one. pi shows only its two ends. */
function followSummaries(pi: ExtensionAPI, observe: (event: Event) => unknown): void {
  // It is no reply to the turn, and `aborted` is the one ending that says nothing of how that went.
  const end = () =>
    void observe({
      kind: "request_ended",
      stop_reason: "aborted",
      empty: true,
      input_tokens: 0,
      output_tokens: 0,
    });
  pi.on("session_before_compact", ({ reason }) => {
    if (reason !== "manual") observe({ kind: "request_started" });
  });
  pi.on("session_compact", ({ reason }) => {
    if (reason !== "manual") end();
  });
  pi.on("session_compact_failed", ({ reason }) => {
    if (reason !== "manual") end();
  });
}

function ended(message: AssistantMessage, response: Omit<Failure, "message">): Event {
  const { usage, content, stopReason, errorMessage = "" } = message;
  const cause = isContextOverflow(message) ? "context_length_exceeded: " : "";
  return {
    kind: "request_ended",
    stop_reason: STOP_REASONS[stopReason] ?? "finished",
    empty: textOf(content).trim() === "" && !content.some(({ type }) => type === "toolCall"),
    input_tokens: Math.round(usage.input + usage.cacheRead + usage.cacheWrite),
    output_tokens: Math.round(usage.output),
    failure: stopReason === "error" ? { message: cause + errorMessage, ...response } : undefined,
  };
}
