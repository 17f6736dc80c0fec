// What pi's requests cost, and what pi knows of the prompt cache.

import type { Usage } from "@earendil-works/pi-ai";
import type { Link } from "./link.ts";

/** pi's own limits: how long it warms a cache while idle, and the least saving for which it does. */
const IDLE_WARMING_MS = 30 * 60_000;
const WORTH_WARMING_USD = 0.05;

/** `aside` marks a request that is not the agent's own. */
export function bill({ pi, ctx, shim }: Link, usage: Usage, aside: boolean) {
  const { model } = ctx;
  const isPriced = model !== undefined && model.cost.input > 0;
  const lifetimeS = model?.promptCache?.[process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"];
  const lifetimeMs = lifetimeS === undefined ? undefined : Math.round(lifetimeS * 1000);
  const warmsWhileIdle = (pi.getSettings().cacheWarming ?? "idle") === "idle";
  return shim.attempt({
    type: "usage",
    model: model?.id ?? "",
    fresh_tokens: Math.round(usage.input),
    cache_read_tokens: Math.round(usage.cacheRead),
    cache_write_tokens: Math.round(usage.cacheWrite),
    output_tokens: Math.round(usage.output),
    cost_usd: isPriced ? usage.cost.total : undefined,
    price: isPriced
      ? {
          input: model.cost.input,
          cache_read: model.cost.cacheRead,
          cache_write: model.cost.cacheWrite || model.cost.input,
          output: model.cost.output,
        }
      : undefined,
    cache_lifetime_ms: lifetimeMs,
    metered: model && !ctx.modelRegistry.isUsingOAuth(model),
    warms_ms: isPriced && warmsWhileIdle && lifetimeMs ? Math.max(0, IDLE_WARMING_MS - lifetimeMs) : 0,
    aside,
  });
}

/** Bills the requests that are not the agent's own, and tells pi's warming what a wait means. */
export function followAsides(link: Link): void {
  const { pi, ctx, shim } = link;
  /** pi has no event for a request that has warmed the cache, but writes an entry, as it does for a summary. */
  let billedEntries = ctx.sessionManager.getEntries().length;
  function billNewEntries(): void {
    const entries = ctx.sessionManager.getEntries();
    for (const entry of entries.slice(billedEntries))
      if ((entry.type === "usage" || entry.type === "compaction") && entry.usage)
        bill(link, entry.usage, true);
    billedEntries = entries.length;
  }
  pi.on("turn_start", billNewEntries);
  pi.on("session_compact", billNewEntries);

  let status = { waiting: false, warming: false };
  shim.on("status", (latest) => {
    status = latest;
  });
  pi.on("cache_warming_decision", ({ missCost, warmCost }) => {
    billNewEntries();
    if (!status.waiting || pi.getSettings().cacheWarming !== undefined) return undefined;
    // pi takes an idle conversation to be over, but one that waits is sure to go on.
    return { action: status.warming && missCost - warmCost >= WORTH_WARMING_USD ? "warm" : "stop" };
  });
}
