// Moving the cut by hand. A click alone moves nothing.
const DRAG_PIXELS = 4, KEY_STEPS = 200, KEY_PAUSE_MILLISECONDS = 350;
let drag = null, keyTimer;

function thresholdAt({ range: [low, high] }, { clientX }) {
  const { left, width } = $("chart").getBoundingClientRect();
  return low + (high - low) * Math.min(1, Math.max(0, (clientX - left) / width));
}

// `drag.state` is what the chart showed at the start: a threshold means something only for that fit.
function preview(threshold) {
  const { state } = Object.assign(drag, { threshold });
  drawChart(state, threshold);
  const rows = state.within[Math.round(shareOfRange(state, threshold) * (state.within.length - 1))];
  const { dedupe, per_video } = here();
  if (!state.terms.length && !dedupe && !per_video) $("hits").textContent = number(rows);
}

function endDrag(placesCut) {
  const ended = drag;
  drag = null;
  if (ended?.threshold === undefined || !page.state) return;
  if (placesCut) go(changed({ cut: `${ended.threshold.toFixed(6)}_${ended.state.fittedNs}` }));
  else showFacts(page.state);
}

function nudgeCut(step) {
  drag ??= { state: page.state };
  const { range: [low, high], threshold } = drag.state;
  preview((drag.threshold ?? threshold) + step * (high - low) / KEY_STEPS);
  clearTimeout(keyTimer);
  keyTimer = setTimeout(() => endDrag(true), KEY_PAUSE_MILLISECONDS);
}

$("chart").setAttribute("role", "slider");
$("chart").setAttribute("tabindex", 0);
$("chart").onpointerdown = (event) => {
  if (event.button || !page.state) return;
  event.preventDefault(); // the keys stay with the pictures
  $("chart").setPointerCapture(event.pointerId);
  drag = { state: page.state, from: event.clientX };
};
$("chart").onpointermove = (event) => {
  if (drag?.from === undefined) return;
  if (drag.threshold !== undefined || Math.abs(event.clientX - drag.from) >= DRAG_PIXELS) preview(thresholdAt(drag.state, event));
};
$("chart").onpointerup = () => endDrag(true);
$("chart").onpointercancel = () => endDrag(false);
$("chart").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !page.state) return;
  event.stopPropagation();
  nudgeCut(step);
};
