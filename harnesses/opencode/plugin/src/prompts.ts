// The pack's prompts: wakes and continuations.

import type { UserMessage } from "@opencode-ai/sdk/v2";
import type { Message } from "../../../bridges/protocol.d.ts";
import type { Link } from "./host.ts";

/** The key in a text part's metadata that marks it as the pack's, and holds its kind. */
export const OURS = "loopPack";
/** opencode reports no failure to start a turn, so a prompt that has started none is sent again. */
const START_PATIENCE_MS = 30_000;
const ATTEMPTS = 3;

export class Prompts {
  /** Sent, and not yet under way. */
  #resend: NodeJS.Timeout | undefined;
  #unacknowledged: string[] = [];
  readonly #link: Link;
  readonly #failed: () => void;

  constructor(link: Link, failed: () => void) {
    this.#link = link;
    this.#failed = failed;
  }

  get isSending(): boolean {
    return this.#resend !== undefined;
  }

  /** One that `joins` a turn under way starts none, and so is not sent again. */
  async send(message: Message, wakes: string[] = [], joins = false, attempt = 1): Promise<void> {
    const { host, id } = this.#link;
    const again = () => {
      this.#resend = undefined;
      if (attempt < ATTEMPTS) return this.send(message, wakes, joins, attempt + 1);
      // It stays in the outbox, for after the next turn.
      this.#unacknowledged = [];
      host.complain("opencode does not take the prompt that would continue this conversation");
      return this.#failed();
    };
    clearTimeout(this.#resend);
    this.#resend = joins ? undefined : setTimeout(again, START_PATIENCE_MS);
    this.#unacknowledged = wakes;
    const parts = [{ type: "text" as const, text: message.text, metadata: { [OURS]: message.kind } }];
    const prompt = async () =>
      host.client.session.promptAsync({ path: { id }, body: { ...(await this.voice()), parts } });
    await prompt().catch(host.complain);
  }

  /** A wake already carries the advice that was waiting, and that stays until it is acknowledged. */
  async takeAdvice(): Promise<string | undefined> {
    if (this.#unacknowledged.length > 0) return undefined;
    return (await this.#link.shim.attempt({ type: "take_advice" }))?.message?.text;
  }

  began(): void {
    clearTimeout(this.#resend);
    this.#resend = undefined;
  }

  /** Only once the model has answered, so that a crash repeats a wake and cannot lose it. */
  async acknowledge(): Promise<boolean> {
    const ids = this.#unacknowledged;
    if (ids.length > 0 && !(await this.#link.shim.attempt({ type: "acknowledge", ids }))) return false;
    if (this.#unacknowledged === ids) this.#unacknowledged = [];
    return true;
  }

  /** Without them opencode would switch to its default agent, which may write where this one may not. */
  async voice() {
    const { host, id } = this.#link;
    const { data } = await host.client.session.messages({
      path: { id },
      query: { limit: 1 },
      throwOnError: true,
    });
    const last = data.at(-1)?.info;
    const asked =
      last?.role === "assistant"
        ? (await host.client.session.message({ path: { id, messageID: last.parentID } })).data?.info
        : last;
    const { agent, model } = (asked ?? {}) as Partial<UserMessage>;
    return { agent, model, variant: model?.variant };
  }
}
