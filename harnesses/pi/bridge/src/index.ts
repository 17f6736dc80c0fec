// The bridge forwards pi's events to `loop-pack serve` and carries out its answers.

import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Request } from "../../../bridges/client/connection.ts";
import { Shim } from "../../../bridges/client/shim.ts";
import type { Role } from "../../../bridges/protocol.d.ts";
import type { Installation } from "../entry/root.ts";
import { Display } from "./display.ts";
import { conversationOf, followLanes } from "./lanes.ts";
import { lastDelivered } from "./messages.ts";
import { offerPack } from "./offer.ts";
import { followRequests } from "./requests.ts";
import { isBuiltIn, shellOf } from "./shell.ts";
import { followToolCalls, type Judge } from "./tool-calls.ts";
import { followTurns } from "./turns.ts";

export function attach(pi: ExtensionAPI, installation: Installation): void {
  let judge: Judge = () => Promise.reject(new Error("the bridge did not start"));
  pi.on("tool_call", (event) => judge(event).catch(installation.refuse));

  const stopListening = pi.on("session_start", async (_event, ctx) => {
    stopListening();
    if (!claim(pi, ctx)) {
      judge = async () => undefined;
      return;
    }
    const binary = join(installation.build, "bin/loop-pack");
    const { role, home } = installation;
    const conversation = conversationOf(ctx.sessionManager.getSessionId(), role);
    const shim = new Shim(binary, home, () => describe(pi, ctx, conversation, role));
    pi.on("session_shutdown", () => shim.close());
    const link = { pi, ctx, shim, display: new Display(pi, ctx, shim) };
    offerPack(link);
    const wakes = followTurns(link);
    followRequests(link);
    judge = followToolCalls(
      link,
      followLanes(link, installation.laneEntry, () => wakes.laneWasMissed()),
    );
    // The pack's tools and commands must exist before the first prompt.
    await shim.attempt({ type: "ping" });
  });
}

/** A background lane loads both entries. The first to start serves the session. */
function claim(pi: ExtensionAPI, ctx: ExtensionContext): boolean {
  const key = Symbol.for("loop-pack.sessions");
  const shared = globalThis as { [key]?: WeakSet<object> };
  shared[key] ??= new WeakSet();
  const [claimed, session] = [shared[key], ctx.sessionManager];
  if (claimed.has(session)) return false;
  claimed.add(session);
  pi.on("session_shutdown", () => void claimed.delete(session));
  return true;
}

function describe(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  conversation: string,
  role: Role,
): Request<"open"> {
  return {
    type: "open",
    protocol: 1,
    harness: "pi",
    conversation,
    role,
    cwd: ctx.cwd,
    abilities: [
      "abort",
      "delay",
      ...(ctx.hasUI ? (["ask", "compact"] as const) : []),
      ...(isBuiltIn(pi, "bash") ? ["rerun" as const] : []),
    ],
    shell: shellOf(pi),
    delivered: lastDelivered(ctx),
  };
}
