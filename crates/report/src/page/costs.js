// Where the dollars come from, and what they leave out.
function costNote({ cost_usd, list_cost_usd, unpriced, unpriced_models }) {
  const models = unpriced_models.map((model) => model || "a model with no name").join(", ");
  const isMixed = cost_usd !== null && list_cost_usd !== null;
  const notes = [
    cost_usd !== null && `${isMixed ? dollars(cost_usd) : "all"} as recorded`,
    list_cost_usd !== null && `${isMixed ? dollars(list_cost_usd) : "all"} at list prices`,
    unpriced.requests && `no price for ${counted(unpriced.requests, "request")} to ${models}`,
  ];
  return notes.filter(Boolean).join(", ");
}

// In dollars where they are known, and otherwise in tokens.
function saved({ requests, input_tokens, cost_usd }) {
  if (!requests) return "nothing";
  return cost_usd === null ? `${compact(input_tokens)} tokens` : dollars(cost_usd);
}

function drawCosts({ shown }) {
  const { holds, watchers } = shown.savings;
  const misses = Object.values(shown.cache_misses);
  const missed = (field) => misses.reduce((sum, miss) => sum + miss[field], 0);
  $("#costs").replaceChildren(
    figure("Cost", cost(shown), costNote(shown)),
    figure(
      "Extra cost of cache misses",
      money(sumOfKnown(misses.map((miss) => miss.cost_usd))),
      `${counted(missed("requests"), "request")} sent ${compact(missed("input_tokens"))} tokens again`,
    ),
    figure(
      "The pack would have saved",
      saved(holds),
      `by holding ${counted(holds.requests, "poll")}, or ${saved(watchers)} with watchers`,
    ),
  );
}

function drawMisses({ shown }) {
  const found = data.miss_causes.filter(({ key }) => shown.cache_misses[key].requests);
  const row = ({ key, label }) => {
    const { requests, input_tokens, cost_usd } = shown.cache_misses[key];
    const texts = [label, grouped(requests), compact(input_tokens), money(cost_usd)];
    return html("tr", {}, ...texts.map((text) => html("td", {}, text)));
  };
  $("#misses").hidden = !found.length;
  $("#misses tbody").replaceChildren(...found.map(row));
}

DRAWINGS.push(drawCosts, drawMisses);
