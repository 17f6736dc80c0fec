// The pack's messages in pi's transcript.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "../../../bridges/protocol.d.ts";

/** `ids` are the wakes that the message carries. Having the list at all marks it as the pack's. */
export function toPi(message: Message, ids: string[]) {
  const details = { ...(message.details as object), loopPackWakes: ids };
  return { customType: message.kind, content: message.text, display: true, details };
}

export function wakesIn(message: { details?: unknown }): string[] | undefined {
  return (message.details as { loopPackWakes?: string[] } | null | undefined)?.loopPackWakes;
}

export function packEntries(ctx: ExtensionContext) {
  const entries = ctx.sessionManager.getEntries();
  return entries.filter((entry) => entry.type === "custom_message").filter(wakesIn);
}

/** Wakes go one message at a time, so only the last can have missed its acknowledgement. */
export function lastDelivered(ctx: ExtensionContext): string[] {
  const delivered = packEntries(ctx).map(wakesIn);
  return delivered.findLast((ids) => ids?.length) ?? [];
}

/** pi died after taking a wake and before the model answered it. Resuming starts no turn. */
export function endsWithWake(ctx: ExtensionContext): boolean {
  const last = ctx.sessionManager.getBranch().findLast(({ type }) => type.endsWith("message"));
  return last?.type === "custom_message" && Boolean(wakesIn(last)?.length);
}

export function textOf(content: string | readonly { type: string; text?: string }[]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
