// pi-subagents: makes every lane load the pack, and reports lanes as they start and end.

import { randomUUID } from "node:crypto";
import type { Role } from "../../../bridges/protocol.d.ts";
import type { Link } from "./link.ts";

const LANE_STARTED = "subagent:async-started";
export const LANE_ENDED = "subagent:async-complete";
const REGISTRY = Symbol.for("pi-subagents.required-child-extensions.v1");
/** The conversation that this process is for. Its other sessions are lanes of that one. */
const OWNER = Symbol.for("loop-pack.owner");
const USER_STOPPED = /(?<=\nParent action: )The user stopped the parent turn\..*$/;
const EXTENSION_ID = "loop-pack";

interface Registry {
  version: number;
  bySession: Map<string, readonly { id: string; path: string; requireForAllRunners?: true }[]>;
}

interface Started {
  id: string;
  mode?: string;
  agent?: string;
  deadlineAt?: number;
}

interface Run {
  id: string;
  state: string;
  children?: Run[];
}

interface StatusReply {
  data?: { asyncSnapshot?: { runs: Run[]; omitted: { runs: number; children: number } } };
}

/** A lane's name is its root's and its own. In the background that is its run's, which the root knows it by. */
export function conversationOf(session: string, role: Role): string {
  const shared = globalThis as { [OWNER]?: string };
  if (role === "root") shared[OWNER] = session;
  else if (shared[OWNER]) return `${shared[OWNER]}/${session}`;
  else {
    const root = process.env.PI_SUBAGENT_PARENT_SESSION;
    const run = /async-cfg-([^/]+)\.json$/.exec(process.argv.at(-1) ?? "")?.[1];
    shared[OWNER] = root ? `${root}/${run ?? session}` : session;
  }
  return shared[OWNER];
}

/**
 * Returns a function that fences new lanes, or says why it cannot. `missed` is called when a lane
 * turns out to have ended while nothing was listening.
 */
export function followLanes(link: Link, laneEntry: string, missed: () => void): () => string | undefined {
  const { pi, ctx, shim } = link;
  pi.events.on(LANE_STARTED, (data) => {
    const { id, mode, deadlineAt, ...named } = data as Started;
    const agent = mode === "workflow" ? "(group)" : (named.agent ?? "");
    shim.attempt({ type: "observe", event: { kind: "lane_started", id, agent, deadline: deadlineAt } });
  });
  pi.events.on(LANE_ENDED, (data) => {
    const { id, runId } = data as { id: string; runId?: string };
    endLane(link, runId ?? id);
  });

  // This event follows every extension's `session_start`, so pi-subagents has restored its runs.
  const restored = new Promise<void>((resolve) => pi.on("resources_discover", () => resolve()));
  shim.on("opened", async ({ lanes }) => {
    await restored;
    if (lanes.length > 0 && !shim.closed.aborted) endVanishedLanes(link, lanes, missed);
  });

  const session = ctx.sessionManager.getSessionId();
  const fence = () => requireInLanes(session, laneEntry);
  fence();
  return fence;
}

/**
 * pi-subagents takes every abort for the person's, and tells the root not to resume. Returns a
 * function to call after each abort of the pack's: reports from then until the next run are reworded.
 */
export function rewordHeldReports({ pi }: Link): () => void {
  const spans: { from: number; to: number }[] = [];
  let runBegan = 0;
  pi.on("agent_start", () => {
    runBegan = Date.now();
    for (const span of spans) span.to = Math.min(span.to, runBegan);
  });
  let isListening = false;
  return () => {
    spans.push({ from: runBegan, to: Number.POSITIVE_INFINITY });
    // Only now, since pi copies the whole context for each listener of this event.
    if (isListening) return;
    isListening = true;
    pi.on("context", ({ messages }) => ({
      messages: messages.map((message) => {
        const isHeld = spans.some(({ from, to }) => from <= message.timestamp && message.timestamp <= to);
        if (message.role !== "custom" || typeof message.content !== "string" || !isHeld) return message;
        return {
          ...message,
          content: message.content.replace(USER_STOPPED, "Take these results into account."),
        };
      }),
    }));
  };
}

/** Writes pi-subagents' registry directly, since its public module does not resolve from here. */
function requireInLanes(session: string, path: string): string | undefined {
  const shared = globalThis as { [REGISTRY]?: Registry };
  shared[REGISTRY] ??= { version: 1, bySession: new Map() };
  const { version, bySession } = shared[REGISTRY];
  if (version !== 1 || !(bySession instanceof Map)) {
    return "this version of pi-subagents keeps its required extensions in a form that loop-pack does not know";
  }
  const others = (bySession.get(session) ?? []).filter(({ id }) => id !== EXTENSION_ID);
  bySession.set(session, [...others, { id: EXTENSION_ID, path, requireForAllRunners: true }]);
  return undefined;
}

function endLane({ shim }: Link, id: string): void {
  shim.attempt({ type: "observe", event: { kind: "lane_ended", id } });
}

/** The store remembers lanes across a restart, but nobody replays the end of one that it missed. */
function endVanishedLanes(link: Link, remembered: string[], missed: () => void): void {
  const { pi } = link;
  const endAllBut = (live: string[]) => {
    const gone = remembered.filter((id) => !live.includes(id));
    for (const id of gone) endLane(link, id);
    if (gone.length > 0) missed();
  };
  if (!pi.getAllTools().some(({ name }) => name === "subagent")) {
    endAllBut([]);
    return;
  }
  const requestId = randomUUID();
  const stopListening = pi.events.on(`subagents:rpc:v1:reply:${requestId}`, (reply) => {
    stopListening();
    const snapshot = (reply as StatusReply).data?.asyncSnapshot;
    if (snapshot?.omitted.runs === 0 && snapshot.omitted.children === 0) endAllBut(liveIds(snapshot.runs));
  });
  pi.events.emit("subagents:rpc:v1:request", { version: 1, requestId, method: "status", params: {} });
}

function liveIds(runs: Run[]): string[] {
  const live = runs.filter(({ state }) => state === "queued" || state === "running");
  return live.flatMap(({ id, children = [] }) => [id, ...liveIds(children)]);
}
