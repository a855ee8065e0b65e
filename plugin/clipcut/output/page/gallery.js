// Lists of pictures, of which one picture is the current one. The lightbox always shows that one.
const gallery = {
  lists: [],
  current: null,
  // The report and the review page fill these in.
  sourceOf: (card, size) => "",
  decorate: (card) => {},
  onFocus: () => {},
  mayLeave: (card) => true,
  extend: async (list) => {},
};

const allCards = () => gallery.lists.flatMap((list) => list.cards);

function clock(seconds) {
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, Math.floor(seconds) % 60];
  const whole = parts.slice(parts[0] ? 0 : 1).map((part, at) => String(part).padStart(at ? 2 : 1, "0")).join(":");
  return seconds % 1 ? `${whole}.${String(Math.floor(100 * (seconds % 1) + 1e-6)).padStart(2, "0")}` : whole;
}

function newList(name, heading, { size = "small", empty = "There are none." } = {}) {
  const grid = element("div", { className: "grid" }), note = element("p", { className: "empty", hidden: true }, empty);
  const node = element("div", { className: `list ${name}` }, element("h2", {}, heading), grid, note);
  return { name, size, cards: [], hasMore: false, node, grid, note };
}

function showLists(lists) {
  gallery.lists = lists;
  $("gallery").replaceChildren(...lists.map((list) => list.node));
  $("gallery").scrollTop = 0;
  focusCard(null);
}

function addCards(list, cards, atFront = false) {
  const nodes = cards.map((card) => figureOf(Object.assign(card, { list })));
  list.cards = atFront ? [...cards, ...list.cards] : [...list.cards, ...cards];
  list.grid[atFront ? "prepend" : "append"](...nodes);
  list.note.hidden = list.cards.length > 0;
  if (!gallery.current) focusCard(allCards()[0], false);
}

function figureOf(card) {
  const { size } = card.list, picture = pictureOf(gallery.sourceOf(card, size), card.box, size === "small" ? "lazy" : "eager");
  picture.onclick = () => { focusCard(card); openLightbox(); };
  card.caption = element("figcaption", {},
    element("span", { className: "file" }, card.file),
    card.time != null && element("span", { className: "time" }, clock(card.time)),
    element("span", { className: "distance" }, card.distance?.toFixed(3)));
  card.node = element("figure", { title: card.name }, picture, card.caption);
  card.node.dataset.id = card.id;
  gallery.decorate(card);
  return card.node;
}

function focusCard(card, scrolls = true) {
  const hasChanged = gallery.current !== (card ?? null);
  gallery.current?.node.classList.remove("current");
  gallery.current = card ?? null;
  card?.node.classList.add("current");
  if (scrolls) card?.node.scrollIntoView({ block: "nearest" });
  if (hasChanged) fillLightbox();
  gallery.onFocus();
}

const neighbour = (step) => allCards()[allCards().indexOf(gallery.current) + step];

function canStep(step) {
  const card = gallery.current;
  return Boolean(card && (step < 0 ? neighbour(step) : gallery.mayLeave(card) && (neighbour(step) || card.list.hasMore)));
}

async function stepCard(step) {
  const card = gallery.current;
  if (!canStep(step)) return;
  if (!neighbour(step)) await gallery.extend(card.list);
  if (gallery.current === card && neighbour(step)) focusCard(neighbour(step));
}

function stepRow(step) {
  const { list } = gallery.current, columns = getComputedStyle(list.grid).gridTemplateColumns.split(" ").length;
  const card = list.cards[list.cards.indexOf(gallery.current) + step * columns];
  if (card && gallery.mayLeave(gallery.current)) focusCard(card);
}

// Says whether the key was one of these.
function browseByKey({ key }) {
  const isOpen = $("lightbox").open;
  const action = gallery.current && {
    arrowleft: () => stepCard(-1),
    arrowright: () => stepCard(1),
    enter: () => (isOpen ? $("lightbox").close() : openLightbox()),
    ...(isOpen ? { z: () => toggleZoom() } : { arrowup: () => stepRow(-1), arrowdown: () => stepRow(1) }),
  }[key.toLowerCase()];
  action?.();
  return Boolean(action);
}
