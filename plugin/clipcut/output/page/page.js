// The facts, the gallery and the keyboard. `report` is null on the live page.
const PAGE_SIZE = 96;
const TABS = {
  cut: [["inside", "The last hits, from the cut inwards"], ["outside", "The first rows left out, from the cut outwards"]],
  hits: [["hits", report ? "Spread evenly from the nearest hit to the last" : "Nearest first"]],
  teach: [["teach", "The fit is least sure of these. Each answer moves the query and the cut."]],
  check: [["check", "A hit drawn at random. Your answers leave the cut alone, and add up to a guarantee."]],
};
let state = report?.state, tab = "cut", page = 0, cards = [], current = 0, history = [], toastTimer;
let queue = Promise.resolve();

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function toast(message) {
  Object.assign($("toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 8000);
}

// One action at a time, so that quick keystrokes land on the pictures they were meant for.
function act(action) {
  queue = queue.then(async () => {
    document.body.classList.add("busy");
    try { await action(); } catch (error) { toast(error.message); }
    document.body.classList.remove("busy");
  });
}

async function request(name, body) {
  const response = await fetch(`api/${name}`, {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ search: state?.search, ...body }),
  }).catch(() => { throw new Error("clipcut review has stopped. Your labels are saved."); });
  if (!response.ok) throw new Error((await response.json().catch(() => null))?.error ?? "The request failed.");
  return response;
}

const call = async (name, body) => (await request(name, body)).json();
const imageOf = (card, size) => report?.images[card.id] ?? `image?${new URLSearchParams({ id: card.id, size })}`;
const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const estimated = (range) => range?.map(percent).join(" to ") ?? "–";

function show(next) {
  state = next;
  document.title = `${state.prompt} · clipcut`;
  $("hits").textContent = state.hits.toLocaleString("en");
  $("total").textContent = `of ${state.total.toLocaleString("en")} in ${state.collection}`;
  Object.assign($("status"), { className: state.status, textContent: state.status.replace("_", " ") });
  $("reason").textContent = state.reason;
  $("precision").textContent = estimated(state.estimates?.precision_range);
  $("recall").textContent = estimated(state.estimates?.recall_range);
  $("labels").textContent = state.labels;
  Object.assign($("certificate"), { textContent: state.certificate ?? "", hidden: !state.certificate });
  $("reset").hidden = !state.moved;
  drawChart(state, state.threshold);
}

function select(index, scroll = true) {
  cards[current]?.node.classList.remove("current");
  current = Math.max(0, Math.min(cards.length - 1, index));
  if (report || !cards.length) return;
  cards[current].node.classList.add("current");
  if (scroll) cards[current].node.scrollIntoView({ block: "nearest" });
}

function enlarge(card) {
  $("zoom").firstChild.src = imageOf(card, "large");
  $("zoom").lastChild.textContent = card.name;
  $("zoom").showModal();
}

function mark(card, matches) {
  card.label = matches;
  card.node.classList.toggle("yes", matches === true);
  card.node.classList.toggle("no", matches === false);
}

function figureOf(card, size) {
  const image = element("img", { src: imageOf(card, size), loading: "lazy", alt: "" });
  image.onerror = () => (image.alt = "The picture cannot be read");
  image.onclick = () => { select(cards.indexOf(card)); enlarge(card); };
  const answer = (matches, text, title) =>
    element("button", { className: matches ? "yes" : "no", title, tabIndex: -1, onclick: () => act(() => label(card, matches)) }, text);
  card.node = element("figure", { title: `${card.name}\nmatch probability ${percent(card.probability)}` }, image,
    element("figcaption", {}, element("span", {}, card.name.split("/").pop()), element("span", {}, card.distance.toFixed(3)),
      ...(report ? [] : [answer(true, "✓", "Matches"), answer(false, "✕", "Does not match")])));
  mark(card, card.label);
  return card.node;
}

function pager() {
  const last = Math.max(0, Math.ceil(state.hits / PAGE_SIZE) - 1);
  const turn = (to) => act(() => { page = Math.max(0, Math.min(last, to || 0)); return fill(); });
  const number = element("input", { type: "number", min: 1, max: last + 1, value: page + 1, ariaLabel: "Page" });
  number.onchange = () => turn(number.valueAsNumber - 1);
  return element("div", { className: "pages" },
    element("button", { disabled: !page, onclick: () => turn(page - 1) }, "Nearer"), number, `of ${last + 1}`,
    element("button", { disabled: page >= last, onclick: () => turn(page + 1) }, "Farther"));
}

async function fill() {
  const columns = [], shown = [];
  for (const [list, heading] of TABS[tab]) {
    const rows = report?.lists[list] ?? (await call("rows", { list, start: page * PAGE_SIZE })).rows;
    const figures = rows.map((card) => figureOf(card, list === "check" ? "large" : "small"));
    columns.push(element("div", {}, element("h2", {}, heading), ...(list === "hits" && !report ? [pager()] : []),
      element("div", { className: `grid ${list}` }, ...(figures.length ? figures : ["There are none."]))));
    shown.push(...rows);
  }
  cards = shown;
  $("gallery").replaceChildren(...columns);
  for (const button of document.querySelectorAll("[data-tab]")) button.classList.toggle("current", button.dataset.tab === tab);
  select(0, false);
}

async function label(card, matches) {
  if (!card) return;
  show(await call("label", { id: card.id, matches, certifying: tab === "check" }));
  history.push({ id: card.id, matches: card.label ?? null, certifying: tab === "check" });
  mark(card, matches);
  $("zoom").close();
  // The gallery holds still until it is used up, although each label moves the cut.
  if (tab !== "hits" && cards.every((each) => each.label != null)) await fill();
  else select(cards.indexOf(card) + 1);
}

async function undo() {
  const earlier = history.pop();
  if (!earlier) return;
  show(await call("label", earlier));
  const card = cards.find((each) => each.id === earlier.id);
  if (!card) return fill();
  mark(card, earlier.matches);
  select(cards.indexOf(card));
}

async function change(name, body) {
  show(await call(name, body));
  page = 0;
  await fill();
}

async function download(format) {
  const file = await (await request("download", { format })).blob();
  const link = element("a", { href: URL.createObjectURL(file), download: format === "cutoff" ? "cutoff.json" : `hits.${format}` });
  link.click();
}

function goLive() {
  const chart = $("chart"), moveCut = (threshold) => act(() => change("threshold", { threshold }));
  const preview = (event) => {
    drawChart(state, thresholdAt(state, event));
    $("hits").textContent = rowsWithin(state, thresholdAt(state, event)).toLocaleString("en");
  };
  chart.onpointerdown = (event) => { chart.setPointerCapture(event.pointerId); preview(event); };
  chart.onpointermove = (event) => chart.hasPointerCapture(event.pointerId) && preview(event);
  chart.onpointerup = (event) => {
    if (!chart.hasPointerCapture(event.pointerId)) return;
    chart.blur();
    moveCut(thresholdAt(state, event));
  };
  $("reset").onclick = () => moveCut(null);
  $("search").onsubmit = (event) => {
    event.preventDefault();
    $("prompt").blur();
    act(async () => { await change("search", { prompt: $("prompt").value }); history = []; });
  };
  $("export").onclick = ({ target }) => {
    if (target.tagName !== "BUTTON") return;
    $("export").open = false;
    act(async () => (target.id === "copy" ? toast((await call("copy")).message) : download(target.dataset.download)));
  };
  document.onkeydown = (event) => {
    if (event.target.tagName === "INPUT" || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], key = event.key.toLowerCase();
    if (step && event.target === chart) moveCut(state.threshold + step * (state.range[1] - state.range[0]) / 200);
    else if (step) act(() => select(current + step));
    else if ((key === "y" || key === "n") && !event.repeat) act(() => label(cards[current], key === "y"));
    else if (key === "u") act(undo);
    else if (key === "enter" && event.target === document.body && cards.length) enlarge(cards[current]);
    else return;
    event.preventDefault();
  };
  act(async () => { await change("state"); $("prompt").value = state.prompt; });
}

for (const button of document.querySelectorAll("[data-tab]")) {
  button.onclick = () => { button.blur(); act(() => { tab = button.dataset.tab; page = 0; return fill(); }); };
}
$("zoom").onclick = () => $("zoom").close();
window.onresize = () => state && drawChart(state, state.threshold);
if (report) act(() => { show(state); return fill(); });
else goLive();
