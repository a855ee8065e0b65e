// Giving, changing and undoing labels. An answer is tied to its picture and question at the moment that it is given.
const UNDO_STEPS = 200;
const ANSWERS = { yes: true, no: false, clear: null };
const SIDES = { inside: true, nearest: true, farthest: true, outside: false };

const undoName = () => `undo ${JSON.stringify([page.state?.meaning, here().filter])}`;
const undoSteps = () => recall(sessionStorage, undoName(), []);

gallery.decorate = (card) => {
  if (!card.list.view) return;
  const button = (name, text, title) => {
    const onclick = () => { focusCard(card, false); answer([card], card.label === ANSWERS[name] ? null : ANSWERS[name]); };
    return element("button", { className: name, title, ariaLabel: title, tabIndex: -1, onclick }, text);
  };
  card.caption.append(button("yes", "✓", "Matches"), button("no", "✕", "Does not match"));
  card.node.append(checkboxOf(card), element("span", { className: "side" }));
  mark(card, {});
};

gallery.onFocus = showAnswerButtons;

function mark(card, marks) {
  const { node, label, isHit, list } = Object.assign(card, marks);
  for (const name of ["yes", "no"]) {
    node.classList.toggle(name, label === ANSWERS[name]);
    node.querySelector(`button.${name}`).setAttribute("aria-pressed", label === ANSWERS[name]);
  }
  node.classList.toggle("is-skipped", Boolean(card.isSkipped));
  node.querySelector(".distance").textContent = card.distance?.toFixed(3) ?? "";
  const hasCrossed = label === null && SIDES[list.name] === !isHit;
  Object.assign(node.querySelector(".side"), { hidden: !hasCrossed, textContent: isHit ? "now a hit" : "no longer a hit" });
}

// The lightbox hides the selection, so there an answer is for its picture alone.
function cardsToAnswer() {
  const selected = $("lightbox").open ? [] : selectedCards();
  return selected.length ? selected : [gallery.current].filter((card) => card?.list.view);
}

function showAnswerButtons() {
  const cards = cardsToAnswer();
  for (const button of all("[data-answer]")) {
    const name = button.dataset.answer;
    button.disabled = name === "clear" ? cards.every((card) => card.label === null) : !cards.length;
    if (name === "yes" || name === "no") button.setAttribute("aria-pressed", !button.disabled && cards.every((card) => card.label === ANSWERS[name]));
  }
  for (const button of all("[data-undo]")) button.disabled = !undoSteps().length;
  showSelection();
  enableSteps();
}

function hasBeenShown(card) {
  const image = ($("lightbox").open ? $("stage") : card.node).querySelector("img");
  const { top, bottom } = image.getBoundingClientRect(), frame = $("gallery").getBoundingClientRect();
  const isInView = $("lightbox").open || (bottom > Math.max(0, frame.top) && top < Math.min(innerHeight, frame.bottom));
  return isInView && image.complete && image.naturalWidth > 0;
}

// From a key or from the row of buttons, neither of which points at a picture.
function answerCurrent(name) {
  const cards = cardsToAnswer(), [first] = cards;
  if (!first) return;
  if (name === "skip") return first.list.name === "teach" && skip(cards);
  if (first.isSelected || hasBeenShown(first)) return answer(cards, ANSWERS[name]);
  focusCard(first);
  return toast("That picture was not on screen yet, so the answer was not taken.");
}

function answer(cards, label) {
  const before = Object.fromEntries(cards.map((card) => [card.id, card.label]));
  keep(sessionStorage, undoName(), [...undoSteps(), before].slice(-UNDO_STEPS));
  setLabels(cards[0].list.view.question, Object.fromEntries(cards.map((card) => [card.id, label])));
  for (const card of cards) select(card, false);
  if (label !== null) moveOn(cards.at(-1));
  showAnswerButtons();
}

function setLabels(question, labels) {
  for (const card of allCards().filter(({ id }) => Object.hasOwn(labels, id))) mark(card, { label: labels[card.id], isSkipped: false });
  page.refreshes += 1; // figures that are on their way know nothing of these labels
  post(question, labels);
}

function skip(cards) {
  for (const card of cards) { mark(card, { isSkipped: card.label === null }); select(card, false); }
  moveOn(cards.at(-1));
}

function moveOn(card) {
  const { list } = card, open = list.cards.filter((each) => each.label === null && !each.isSkipped);
  if (list.name === "teach" && !open.length) return nextQuestions(list);
  if (list.name === "teach") return focusCard(open.find((each) => list.cards.indexOf(each) > list.cards.indexOf(card)) ?? open[0]);
  if (list.name === "certify") return nextDrawn(list, open);
  focusCard(card, false);
  return stepCard(1);
}

async function undo() {
  const steps = undoSteps(), labels = steps.pop(), { lists } = gallery;
  if (!labels || !page.state || !lists.length) return;
  keep(sessionStorage, undoName(), steps);
  setLabels(lists[0].view.question, labels);
  const isShown = (id) => allCards().some((card) => card.id === id), ids = Object.keys(labels);
  if (!ids.every(isShown)) {
    focusCard(null); // so that no key lands on another picture meanwhile
    await sendWaiting();
    const cards = await call("cards", { view: lists[0].view, ids }).catch((error) => { toast(error.message); return []; });
    if (gallery.lists !== lists) return;
    for (const card of cards.filter(({ id }) => !isShown(id))) addCards(lists.find(({ name }) => ANSWERS[name] === card.label) ?? lists[0], [card], true);
  }
  focusCard(allCards().find((card) => ids.includes(card.id)) ?? allCards()[0]);
}

for (const button of all("[data-answer]")) button.onclick = () => answerCurrent(button.dataset.answer);
for (const button of all("[data-undo]")) button.onclick = undo;
$("lightbox").addEventListener("toggle", showAnswerButtons);
