// The histogram, the fitted curves and the cut.
const CURVE_COLOURS = { matches: "var(--hit)", "the rest": "var(--soft)", mixture: "var(--ink)" };
const OTHER_COLOURS = ["var(--ink)", "var(--hit)", "var(--soft)", "var(--doubt)"];
const CHART = { top: 26, bottom: 130, bars: 100 };
let redrawChart;

function shareOfRange({ range: [low, high] }, distance) {
  return Math.min(1, Math.max(0, (distance - low) / (high - low)));
}

function drawChart(state, threshold) {
  redrawChart = () => drawChart(state, threshold);
  const { top, bottom, bars } = CHART, width = $("chart").clientWidth, [low, high] = state.range;
  const steps = (state.within.length - 1) / bars;
  const counts = Array.from({ length: bars }, (_, bar) => state.within[(bar + 1) * steps] - state.within[bar * steps]);
  // A square-root scale, so that a rare group shows beside the bulk.
  const tallest = Math.max(1, ...counts);
  const y = (rows) => bottom - (bottom - top) * Math.sqrt(Math.min(1.2, Math.max(0, rows) / tallest));
  const x = shareOfRange(state, threshold) * width, barWidth = width / bars;
  const parts = counts.map((rows, bar) => shape("rect", {
    x: bar * barWidth, y: y(rows), width: Math.max(1, barWidth - 0.5), height: bottom - y(rows),
    class: (bar + 0.5) * barWidth <= x ? "in" : "",
  }));
  $("legend").replaceChildren();
  Object.entries(state.curves).forEach(([name, rows], number) => {
    const line = shape("polyline", { points: rows.map((each, at) => `${at * width / (rows.length - 1)},${y(each)}`).join(" ") });
    const key = element("span", {}, `— ${name}`);
    line.style.stroke = key.style.color = CURVE_COLOURS[name] ?? OTHER_COLOURS[number];
    parts.push(line);
    $("legend").append(key);
  });
  for (const share of [0.1, 0.3, 0.5, 0.7, 0.9]) {
    parts.push(shape("text", { x: share * width, y: bottom + 16 }, (low + share * (high - low)).toFixed(3)));
  }
  const cut = shape("g", { class: "cut" }), middle = Math.min(width - 30, Math.max(30, x));
  cut.append(
    shape("line", { x1: x, x2: x, y1: 20, y2: bottom }),
    shape("rect", { x: middle - 30, y: 3, width: 60, height: 19, rx: 5 }),
    shape("text", { x: middle, y: 17 }, threshold.toFixed(4)),
  );
  $("chart").replaceChildren(...parts, cut);
  $("chart").setAttribute("aria-valuenow", threshold);
}

new ResizeObserver(() => redrawChart?.()).observe($("histogram"));
