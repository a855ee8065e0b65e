// Choosing several pictures, to answer them at once.
let lastPicked = null;

const selectedCards = () => allCards().filter((card) => card.isSelected);
const selectableCards = () => allCards().filter(({ list }) => list.view && list.name !== "certify");

function select(card, isSelected) {
  card.isSelected = card.node.querySelector(".pick").checked = isSelected;
}

function pick(card, asRange = false) {
  const cards = selectableCards(), ends = [card, asRange && cards.includes(lastPicked) ? lastPicked : card].map((each) => cards.indexOf(each));
  if (!cards.includes(card)) return;
  const isSelected = !card.isSelected;
  for (const each of cards.slice(Math.min(...ends), Math.max(...ends) + 1)) select(each, isSelected);
  lastPicked = card;
  focusCard(card, false);
}

function selectAll(isSelected) {
  for (const card of selectableCards()) select(card, isSelected);
  showAnswerButtons();
}

function checkboxOf(card) {
  const onclick = (event) => pick(card, event.shiftKey);
  return element("input", { type: "checkbox", className: "pick", ariaLabel: `Select ${card.file}`, tabIndex: -1, onclick });
}

function showSelection() {
  const count = selectedCards().length;
  document.body.classList.toggle("has-selection", count > 0);
  $("selected").textContent = count ? `${number(count)} selected` : "";
  Object.assign($("select-all"), { textContent: count ? "Select none" : "Select all shown", disabled: !selectableCards().length });
}

$("select-all").onclick = () => selectAll(!selectedCards().length);
