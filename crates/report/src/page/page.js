const data = JSON.parse(document.getElementById("data").textContent);
const { report, skipped, causes, harnesses, timeline, timelines } = data;
const conversations = report.conversations.map((c, index) => ({ ...c, timeline: timelines[index] }));
const everything = { ...report, timeline };

const PAGE_ROWS = 50;
const view = { shown: everything, measure: "requests", sort: "Waste", descending: true, rows: PAGE_ROWS };

// Children are appended as nodes or as text, never as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS($("#chart").namespaceURI, tag), attributes, children);
const $ = (selector) => document.querySelector(selector);

const grouped = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;
const money = (usd) => (usd === null ? "–" : dollars(usd));
const cost = (part) =>
  money(part.total_cost_usd) + (part.total_cost_usd && part.unpriced.requests ? "+" : "");
const sumOfKnown = (costs) => costs.reduce((sum, usd) => (usd === null ? sum : (sum ?? 0) + usd), null);
const share = (part, whole) => percent(part.input_tokens / (whole.input_tokens || 1));
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const utc = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ");
const minute = (time) => time.slice(0, 16).replace("T", " ");
const colour = (cause) => `var(--${cause.key})`;
const swatch = (cause) => html("span", { class: "swatch", style: `background: ${colour(cause)}` });
const name = (conversation) => conversation.title ?? conversation.id;

function duration(seconds) {
  const whole = Math.floor(seconds);
  const [large, small] = whole < 3600 ? ["min", "s"] : ["h", "min"];
  const units = whole < 3600 ? whole : Math.floor(whole / 60);
  const parts = [
    units >= 60 && `${grouped(Math.floor(units / 60))} ${large}`,
    units % 60 && `${units % 60} ${small}`,
  ];
  return parts.filter(Boolean).join(" ") || "0 s";
}

function drawHeader({ shown }) {
  $("#headline").textContent = !shown.requests
    ? "No requests were found"
    : shown.waste.requests
      ? `${share(shown.waste, shown)} of input tokens told the model nothing new`
      : "No request was wasted on waiting";
  $("#scope").textContent =
    shown === everything
      ? [
          counted(conversations.length, "conversation"),
          ...new Set(conversations.map((c) => harnesses[c.harness])),
        ].join(" · ")
      : `${name(shown)} · ${shown.path}`;
  $("#show-all").hidden = shown === everything;
}

const figure = (label, value, note, tone) =>
  html("div", {}, html("dt", {}, label), html("dd", { class: tone }, value, html("small", {}, note)));

function drawFigures({ shown }) {
  const { waste, waste_per_waiting_hour: rate, estimate_one_request_per_event: estimate } = shown;
  const cached = share({ input_tokens: shown.cached_input_tokens }, shown);
  $("#figures").replaceChildren(
    figure(
      "Input tokens",
      compact(shown.input_tokens),
      `${counted(shown.requests, "request")}, ${cached} cached`,
    ),
    figure(
      "Waste",
      compact(waste.input_tokens),
      `${counted(waste.requests, "request")}, ${counted(shown.float_rejections, "float rejection")}`,
      waste.requests ? "alarm" : undefined,
    ),
    figure(
      "Waste per hour of waiting",
      rate ? compact(rate.input_tokens) : "–",
      rate ? `${counted(rate.requests, "request")} an hour, over ${duration(shown.waiting_s)}` : "no waiting",
    ),
    figure(
      "At one request per event",
      `≈ ${compact(estimate.input_tokens)}`,
      `an estimate: ${counted(estimate.requests, "request")}`,
    ),
  );
}

function drawCauses({ shown }) {
  const row = (label, count, usd, tone) => {
    const cells = [grouped(count.requests), compact(count.input_tokens), share(count, shown), money(usd)];
    return html(
      "tr",
      { class: tone },
      html("td", {}, ...label),
      ...cells.map((cell) => html("td", {}, cell)),
    );
  };
  const rows = (waste) =>
    causes
      .filter((cause) => cause.waste === waste)
      .map((cause) =>
        row(
          [swatch(cause), cause.label],
          shown.causes[cause.key],
          shown.cost_by_cause_usd[cause.key],
          shown.causes[cause.key].requests ? undefined : "muted",
        ),
      );
  const wasted = sumOfKnown(causes.filter((c) => c.waste).map((c) => shown.cost_by_cause_usd[c.key]));
  $("#causes tbody").replaceChildren(
    ...rows(false),
    ...rows(true),
    row(["all waste"], shown.waste, wasted, "sum"),
  );
}

// The smallest of 1, 2, 5, 10, 20... that is at least `value`.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((round) => round >= value);
}

// Which bars get a time under them, and how much of it, so that labels are round and do not touch.
function timeLabels({ start_s, step_s }, bars, slotWidth) {
  const day = 86400;
  const gaps = [
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10800,
    21600,
    43200,
    day,
    2 * day,
    7 * day,
    14 * day,
  ];
  const least = Math.ceil(90 / slotWidth) * step_s;
  const gap = gaps.find((gap) => gap >= least && gap % step_s === 0) ?? least;
  const [from, to] = gap < 60 ? [11, 19] : gap >= day ? [0, 10] : bars * step_s > day ? [5, 16] : [11, 16];
  const starts = Array.from({ length: bars }, (_, bar) => [bar, start_s + bar * step_s]);
  return starts.filter(([, at]) => at % gap === 0).map(([bar, at]) => [bar, utc(at).slice(from, to)]);
}

function drawChart({ shown, measure }) {
  const { start_s, step_s, cells } = shown.timeline;
  const isRequests = measure === "requests";
  // A short conversation keeps bars of a sensible width.
  const stacks = Array.from({ length: Math.max(shown.timeline.bars, 20) }, () => []);
  for (const [bar, cause, requests, tokens] of cells)
    stacks[bar].push([causes[cause], isRequests ? requests : tokens]);

  const tallest = Math.max(1, ...stacks.map((stack) => stack.reduce((sum, [, value]) => sum + value, 0)));
  const tick = roundUp(tallest / 5);
  const ticks = Math.ceil(tallest / tick);
  const { width, height } = $("#chart").getBoundingClientRect();
  const [left, top, bottom] = [44, 10, height - 24];
  if (width <= left) return;
  const slot = (width - left) / stacks.length;
  const x = (bar) => left + bar * slot;
  const y = (value) => bottom - (value / (tick * ticks)) * (bottom - top);

  const grid = Array.from({ length: ticks + 1 }, (_, index) => index * tick).flatMap((value) => [
    svg("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ]);
  const labels = timeLabels(shown.timeline, stacks.length, slot)
    .filter(([bar]) => x(bar) < width - 34)
    .flatMap(([bar, label]) => [
      svg("line", { x1: x(bar), x2: x(bar), y1: bottom, y2: bottom + 5 }),
      svg("text", { x: x(bar), y: height - 5, "text-anchor": "middle" }, label),
    ]);
  const bars = stacks.map((stack, bar) => {
    let sum = 0;
    const blocks = stack.map(([cause, value]) => {
      sum += value;
      const box = { x: x(bar), y: y(sum), width: slot * 0.84, height: bottom - y(value) };
      return svg("rect", { ...box, style: `fill: ${colour(cause)}` });
    });
    const hover = {
      pointerenter: () =>
        showTip(start_s + bar * step_s, stack, x(bar) < width / 2 ? x(bar + 1) : x(bar) - width),
      pointerleave: () => ($("#tip").hidden = true),
    };
    return svg(
      "g",
      hover,
      svg("rect", { class: "slot", x: x(bar), y: top, width: slot, height: bottom - top }),
      ...blocks,
    );
  });
  $("#chart").replaceChildren(...grid, ...labels, ...bars);
  const step = step_s < 86400 ? duration(step_s) : counted(step_s / 86400, "day");
  $("#chart-title").textContent = `${isRequests ? "Requests" : "Input tokens"} per ${step}, by cause`;
  for (const button of $("#measures").children) button.ariaPressed = button.value === measure;
}

// A negative `offset` is measured from the right edge.
function showTip(at, stack, offset) {
  const lines = stack
    .toReversed()
    .map(([cause, value]) => html("p", {}, swatch(cause), `${grouped(value)} ${cause.label}`));
  $("#tip").replaceChildren(html("p", { class: "muted" }, utc(at).slice(0, 19)), ...lines);
  $("#tip").style = `${offset < 0 ? "right" : "left"}: ${Math.abs(offset) + 8}px`;
  $("#tip").hidden = !stack.length;
}

const mix = (conversation) =>
  html(
    "div",
    { class: "mix" },
    ...causes.map((cause) => {
      const count = conversation.causes[cause.key];
      const style = `flex: ${count.input_tokens}; background: ${colour(cause)}`;
      return html("span", { style, title: `${cause.label}: ${share(count, conversation)}` });
    }),
  );
const wasteRate = (conversation) => conversation.waste_per_waiting_hour?.input_tokens;

// Each column's sort key and cell.
const COLUMNS = {
  Prompt: [
    name,
    (c) => [
      html("button", {}, name(c)),
      html(
        "small",
        {},
        [
          harnesses[c.harness],
          c.root && `lane of ${c.root}`,
          c.lanes.requests && `${compact(c.lanes.input_tokens)} more in lanes`,
          c.cwd,
        ]
          .filter(Boolean)
          .join(" · "),
      ),
    ],
  ],
  Began: [(c) => Date.parse(c.first_request_at), (c) => [minute(c.first_request_at)]],
  Requests: [(c) => c.requests, (c) => [grouped(c.requests)]],
  Input: [(c) => c.input_tokens, (c) => [compact(c.input_tokens)]],
  Cost: [(c) => c.total_cost_usd ?? -1, (c) => [cost(c)]],
  Waste: [(c) => c.waste.input_tokens, (c) => [compact(c.waste.input_tokens)]],
  Waited: [(c) => c.waiting_s, (c) => [c.waiting_s ? duration(c.waiting_s) : "–"]],
  "Waste/h": [(c) => wasteRate(c) ?? -1, (c) => [c.waiting_s ? compact(wasteRate(c)) : "–"]],
  "By cause": [(c) => c.waste.input_tokens / (c.input_tokens || 1), (c) => [mix(c)]],
};

function drawConversations({ shown, sort, descending, rows }) {
  const words = $("#filter").value.toLowerCase().split(/\s+/);
  const matches = (c) => {
    const text = [c.title, c.cwd, harnesses[c.harness], c.id, c.root].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const [key] = COLUMNS[sort];
  const order = (a, b) => (key(a) < key(b) ? -1 : key(a) > key(b) ? 1 : 0) * (descending ? -1 : 1);
  const listed = conversations.filter(matches).sort(order);
  for (const head of $("#conversations thead tr").children) {
    head.ariaSort = head.textContent !== sort ? null : descending ? "descending" : "ascending";
  }
  const row = (conversation) => {
    const click = () => {
      update({ shown: conversation === shown ? everything : conversation });
      scrollTo({ top: 0 });
    };
    const cells = Object.values(COLUMNS).map(([, cell]) => html("td", {}, ...cell(conversation)));
    return html("tr", { click, "aria-current": conversation === shown }, ...cells);
  };
  $("#conversations tbody").replaceChildren(...listed.slice(0, rows).map(row));
  $("#listed").textContent =
    `${grouped(Math.min(rows, listed.length))} of ${grouped(listed.length)}. Select one to chart it alone.`;
  $("#more").hidden = rows >= listed.length;
}

// The scripts that follow this one add their own.
const DRAWINGS = [drawHeader, drawFigures, drawCauses, drawConversations, drawChart];

function update(change) {
  Object.assign(view, change);
  for (const draw of DRAWINGS) draw(view);
}

for (const sort of Object.keys(COLUMNS)) {
  const click = () => update({ sort, descending: view.sort !== sort || !view.descending });
  $("#conversations thead tr").append(html("th", {}, html("button", { click }, sort)));
}
for (const button of $("#measures").children) button.onclick = () => update({ measure: button.value });
$("#show-all").onclick = () => update({ shown: everything });
$("#more").onclick = () => update({ rows: view.rows * 4 });
$("#filter").oninput = () => update({ rows: PAGE_ROWS });
$("#skipped").textContent = skipped && `Skipped: ${skipped}.`;
$("main").hidden = !report.requests;
addEventListener("resize", () => update({}));
