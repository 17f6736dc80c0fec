// One folder's opencode, as the rest of the bridge sees it.

import { join } from "node:path";
import type { Config, PluginInput } from "@opencode-ai/plugin";
import type { Request } from "../../../bridges/client/connection.ts";
import { printable } from "../../../bridges/client/printable.ts";
import { Shim } from "../../../bridges/client/shim.ts";
import type { Opened, Role } from "../../../bridges/protocol.d.ts";
import type { Installation } from "../entry/loop-pack.ts";
import { adaptToRunner, mustAskToWrite, realShell } from "./access.ts";
import { Audience, isOneShot } from "./audience.ts";

/** What the parts of the bridge share for one of opencode's sessions. */
export interface Link {
  id: string;
  role: Role;
  host: Host;
  shim: Shim;
  opened?: Opened;
}

export class Host {
  client: PluginInput["client"];
  readonly directory: string;
  readonly audience = new Audience(this);
  /** opencode wants the tools before there is any conversation. */
  offer: Opened | undefined;
  hasResumed = false;
  readonly #installation: Installation;
  #shell: string | undefined;

  constructor(client: PluginInput["client"], directory: string, installation: Installation) {
    this.client = client;
    this.directory = directory;
    this.#installation = installation;
  }

  configure(config: Config): void {
    this.#shell = realShell(config);
    adaptToRunner(config, this.#shell);
    if (mustAskToWrite(config))
      this.audience.tell("read_only", "opencode's permissions allow neither `edit` nor `bash` unasked");
  }

  startShim(conversation: string, role: Role, takeover: boolean): Shim {
    const { build, home } = this.#installation;
    const open: Request<"open"> = {
      type: "open",
      protocol: 1,
      harness: "opencode",
      conversation,
      role,
      cwd: this.directory,
      abilities: ["abort", "delay", "rerun", ...(isOneShot ? [] : ["compact" as const])],
      shell: [this.#shell ?? "bash", "-c"],
      takeover,
    };
    return new Shim(join(build, "bin/loop-pack"), home, () => open);
  }

  notify(text: string, variant: "info" | "warning" | "error"): void {
    const message = printable(text);
    if (this.audience.isAbsent) console.error(message);
    else
      this.client.tui
        .showToast({ body: { title: "loop-pack", message, variant, duration: 15_000 } })
        .catch(() => {});
  }

  readonly complain = (error: unknown): void => this.notify(`loop-pack: ${error}`, "error");
}
