// Usage limits and turns. It runs after page.js, in the same module.

const LINES = ["var(--work)", "var(--failed_wait)", "var(--wake)", "var(--poll)"];
const windowName = (minutes) =>
  !minutes ? "limit" : minutes % 1440 ? `${duration(minutes * 60)} limit` : `${minutes / 1440}-day limit`;
const cells = (...values) => values.map((value) => html("td", {}, value));

function drawAllowance() {
  const { allowance, limits } = report;
  $("#allowance").style.display = allowance.length ? "" : "none";
  const { width, height } = $("#allowance").getBoundingClientRect();
  const [left, top, bottom] = [44, 10, height - 24];
  if (width <= left) return;
  const times = allowance.flatMap(({ points }) => points.map(([at]) => at));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const x = (at) => left + ((at - first) / (last - first || 1)) * (width - left - 6);
  const y = (used) => bottom - (Math.min(used, 100) / 100) * (bottom - top);
  const grid = [0, 50, 100].flatMap((used) => [
    svg("line", { x1: left, x2: width, y1: y(used), y2: y(used) }),
    svg("text", { x: left - 8, y: y(used) + 4, "text-anchor": "end" }, `${used}%`),
  ]);
  const ends = [first, last].map((at, end) =>
    svg("text", { x: x(at), y: height - 5, "text-anchor": end ? "end" : "start" }, minute(utc(at))),
  );
  const stroke = (index) => LINES[index % LINES.length];
  const lines = allowance.map(({ points }, index) => {
    const steps = points.map(([at, used], n) => (n ? `H${x(at)}V${y(used)}` : `M${x(at)} ${y(used)}`));
    return svg("path", { d: steps.join(""), style: `fill: none; stroke-width: 2; stroke: ${stroke(index)}` });
  });
  const spent = limits
    .map(({ spent_at }) => Math.floor(Date.parse(spent_at) / 1000))
    .filter((at) => at >= first && at <= last)
    .map((at) => svg("circle", { cx: x(at), cy: y(100), r: 4, style: "fill: var(--alarm)" }));
  $("#allowance").replaceChildren(...grid, ...ends, ...lines, ...spent);
  $("#legend").replaceChildren(
    ...allowance.flatMap(({ harness, window_minutes }, index) => [
      html("span", { class: "swatch", style: `background: ${stroke(index)}` }),
      `${harnesses[harness] ?? harness}, ${windowName(window_minutes)} `,
    ]),
  );
}

function stretchRows(stretch) {
  const figures = (part) => cells(grouped(part.requests), compact(part.input_tokens), cost(part), mix(part));
  const heading = `${harnesses[stretch.harness]}, ${windowName(stretch.window_minutes)}: lasted ${duration(stretch.lasted_s)}`;
  const span = html("small", {}, `${minute(stretch.began_at)} to ${minute(stretch.spent_at)}`);
  return [
    html("tr", { class: "sum" }, html("td", {}, heading, span), ...figures(stretch)),
    ...stretch.conversations
      .slice(0, 5)
      .map((spender) => html("tr", {}, html("td", {}, html("span", {}, name(spender))), ...figures(spender))),
  ];
}

function turnRow(turn) {
  const cause = causes.find(({ key }) => key === turn.cause);
  return html(
    "tr",
    {},
    html("td", {}, html("span", {}, swatch(cause), turn.prompt ?? cause.label)),
    ...cells(
      utc(Date.parse(turn.at) / 1000).slice(5, 19),
      turn.gap_s === null ? "–" : duration(turn.gap_s),
      grouped(turn.requests),
      ...[turn.context_tokens, turn.input_tokens, turn.output_tokens].map(compact),
      cost(turn),
      mix(turn),
    ),
  );
}

const turns = conversations.flatMap((conversation) => conversation.turns ?? []);
$("#turns").hidden = !turns.length;
$("#turns tbody").append(...turns.map(turnRow));
$("#limits").hidden = !report.limits.length && !report.allowance.length;
$("#limits table").hidden = !report.limits.length;
$("#limits tbody").append(...report.limits.flatMap(stretchRows));
DRAWINGS.push(drawAllowance);
