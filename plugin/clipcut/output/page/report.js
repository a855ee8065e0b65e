// Shows the `report` that is written into this file.
function showTab(tab) {
  const { lists, cards, state } = report;
  const some = (name) => `${number(lists[name].length)} of the ${number(state.hits)} hits`;
  const headings = {
    cut: { inside: `The last ${some("inside")}, from the cut inwards`, outside: "The first pictures left out" },
    hits: { hits: lists.hits.length < state.hits ? `Only ${some("hits")}, spread evenly from the nearest to the last` : "Every hit, nearest first" },
  }[tab];
  markTab(tab);
  showLists(Object.entries(headings).map(([name, heading]) => newList(name, heading)));
  for (const list of gallery.lists) addCards(list, lists[list.name].map((at) => ({ ...cards[at] })));
}

gallery.sourceOf = (card) => card.image;
$("examples")?.append(...report.examples.map((example) => pictureOf(example.image, example.box)));
for (const button of all("nav button[data-tab]")) button.onclick = () => showTab(button.dataset.tab);
document.onkeydown = (event) => isShortcut(event) && browseByKey(event) && event.preventDefault();
showFacts(report.state);
showTab("cut");
