// What the person sees: the status line, notices, and the pack's messages drawn compactly.

import type { ExtensionAPI, ExtensionContext, MessageRenderer } from "@earendil-works/pi-coding-agent";
import { Text, TruncatedText } from "@earendil-works/pi-tui";
import { printable } from "../../../bridges/client/printable.ts";
import type { Shim } from "../../../bridges/client/shim.ts";
import type { Message } from "../../../bridges/protocol.d.ts";
import { packEntries, textOf, toPi } from "./messages.ts";

const STATUS_KEY = "loop-pack";

export class Display {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, shim: Shim) {
    this.#pi = pi;
    this.#ctx = ctx;
    for (const entry of packEntries(ctx)) pi.registerMessageRenderer(entry.customType, drawMessage);
    shim.on("notify", ({ text, is_warning }) => this.notify(text, is_warning ? "warning" : "info"));
    shim.on("status", ({ line }) => ctx.ui.setStatus(STATUS_KEY, line ? printable(line) : undefined));
    // A shim that keeps failing to start says the same thing each time.
    let lastLoss = "";
    shim.on("lost", ({ message }) => {
      ctx.ui.setStatus(STATUS_KEY, "loop-pack is down: tool calls are blocked");
      if (message !== lastLoss) this.notify(message, "error");
      lastLoss = message;
    });
  }

  notify(text: string, level: "info" | "warning" | "error"): void {
    if (this.#ctx.hasUI) this.#ctx.ui.notify(printable(text), level);
    // A foreground lane has no UI, but its stderr is the terminal that its root is drawing on.
    else if (!process.stdin.isRaw) console.error(printable(text));
  }

  /** The message in pi's form, ready to be drawn. */
  present(message: Message, ids: string[] = []) {
    this.#pi.registerMessageRenderer(message.kind, drawMessage);
    return toPi(message, ids);
  }
}

const drawMessage: MessageRenderer = (message, { expanded, outputPad }, theme) => {
  const [first = "", ...rest] = printable(textOf(message.content)).trimEnd().split("\n");
  const head = `${theme.fg("accent", "↻")} ${first}`;
  if (expanded)
    return new Text([head, ...rest.map((line) => theme.fg("dim", line))].join("\n"), outputPad, 0);
  // The count comes first, where a long line cannot push it off the screen.
  const merged = (message.details as { merged?: unknown[] }).merged?.length;
  return new TruncatedText(
    merged ? `${theme.fg("accent", `↻ 1 of ${merged}:`)} ${first}` : head,
    outputPad,
    0,
  );
};
