// The lists of each tab. A list goes on with the pictures that it has not shown yet; see review/lists.py.
const TABS = {
  cut: () => [newList("inside", "The last hits, from the cut inwards"), newList("outside", "The first pictures left out")],
  hits: ({ order }) => [order ? newList("farthest", "Every hit, from the cut inwards") : newList("nearest", "Every hit, nearest first")],
  teach: () => [newList("teach", "Answers on these teach the most.", { size: "large", empty: "Nothing is left to ask." })],
  certify: () => [newList("certify", "A hit drawn at random. If you cannot tell, answer no.", { size: "large", empty: "No hit is left to ask about." })],
  labels: () => [newList("yes", "Labelled as matches, the latest first"), newList("no", "Labelled as no match")],
};
const LISTS_WITH_BUTTON = ["inside", "outside", "nearest", "farthest", "yes", "no"];
const LISTS_OF_ALL_HITS = ["nearest", "farthest"];

const tabOf = ({ tab }) => (Object.hasOwn(TABS, tab) ? tab : "cut");
const scrolledToEnd = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && entry.target.click()), { rootMargin: "200px" });

function showTab(address) {
  const lists = TABS[tabOf(address)](address);
  scrolledToEnd.disconnect();
  for (const list of lists) {
    Object.assign(list, { view: viewOf(address), passed: [] });
    list.button = element("button", { className: "more", hidden: true, onclick: () => gallery.extend(list) }, "Show more");
    if (LISTS_WITH_BUTTON.includes(list.name)) list.node.append(list.button);
    if (LISTS_OF_ALL_HITS.includes(list.name)) scrolledToEnd.observe(list.button);
  }
  showLists(lists);
  return lists.reduce((earlier, list) => earlier.then(() => gallery.extend(list)), Promise.resolve());
}

gallery.extend = (list) => (list.extending ??= fetchMore(list).finally(() => (list.extending = null)));

async function fetchMore(list) {
  try {
    await sendWaiting();
    const seen = () => [...list.passed, ...list.cards].map((card) => card.id);
    const { cards, hasMore } = await call("rows", { view: list.view, name: list.name, seen: seen() });
    if (!gallery.lists.includes(list)) return;
    const shown = new Set(seen()); // an undo may have brought one meanwhile
    setHasMore(list, hasMore);
    addCards(list, cards.filter((card) => !shown.has(card.id)));
  } catch (error) {
    if (gallery.lists.includes(list)) showFailure(error);
  }
}

function setHasMore(list, hasMore) {
  list.hasMore = hasMore && list.name !== "teach";
  list.button.hidden = !hasMore;
  enableSteps();
}

// Labels can bring in hits after a list of all hits had come to its end.
function offerNewHits(state) {
  for (const list of gallery.lists.filter(({ name }) => LISTS_OF_ALL_HITS.includes(name))) {
    setHasMore(list, list.cards.filter((card) => card.isHit).length < state.hits);
  }
}

// Teach shows a few pictures at a time, since the answers on those decide which come next.
function nextQuestions(list) {
  list.passed.push(...list.cards.filter((card) => card.isSkipped));
  list.cards = [];
  list.grid.replaceChildren();
  focusCard(null);
  return gallery.extend(list);
}

for (const button of all("nav button[data-tab]")) button.onclick = () => go(changed({ tab: button.dataset.tab }));
$("order").onchange = ({ target }) => { target.blur(); go(changed({ order: target.value })); };
