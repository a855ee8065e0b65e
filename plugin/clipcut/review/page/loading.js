// Brings the page in line with its address, and keeps its figures up to date.
// `loads` and `refreshes` count requests, so that the answer to an overtaken one is dropped.
const page = { state: null, failure: null, lostGuarantee: false, loads: 0, refreshes: 0, refreshed: 0 };

function setPhase(phase) {
  document.body.dataset.phase = phase;
  document.body.classList.remove("is-stale");
  $("start").hidden = phase !== "start";
  $("export").disabled = phase !== "result";
}

const fetchState = (details) => call("state", { view: viewOf(here()), target: targetOf(here()), ...details });

// The old pictures go at once, so that no answer can land on them under the new question.
function clearPage(address) {
  Object.assign(page, { state: null, failure: null, lostGuarantee: false });
  $("lightbox").close();
  $("export-menu").togglePopover(false);
  $("export").disabled = true;
  document.body.classList.add("is-stale");
  document.body.dataset.tab = tabOf(address);
  document.body.dataset.phase ??= "empty";
  markTab(tabOf(address));
  showForms(address);
  showLists([]);
  $("gallery").append(element("p", { className: "empty" }, "Searching…"));
}

async function load({ afresh = false } = {}) {
  const mine = ++page.loads, isLatest = () => mine === page.loads, address = here();
  page.refreshed = ++page.refreshes;
  clearPage(address);
  try {
    await sendWaiting();
    if (!isLatest()) return;
    if (!address.prompt && !address.like) {
      const start = await call("start");
      if (isLatest()) { setPhase("start"); showStart(start); }
      return;
    }
    let state = await fetchState({ afresh });
    if (!isLatest()) return;
    if (address.draw && !state.guarantee) loseGuarantee(state);
    const draw = drawFor(address, state);
    if (draw !== address.draw) {
      amendAddress({ draw });
      state = await fetchState();
      if (!isLatest()) return;
    }
    setPhase("result");
    show(state);
    await showTab(here());
  } catch (error) {
    if (isLatest()) { setPhase("empty"); showLists([]); showFailure(error); }
  }
}

function show(state) {
  page.state = state;
  if (!drag) showFacts(state);
  showGuarantee(state);
  showNotices();
  rememberSearch(state);
}

function showFailure(error) {
  page.failure = error.message;
  showNotices();
}

async function refresh() {
  if (!page.state || outbox.waiting.length) return;
  const mine = ++page.refreshes;
  const state = await fetchState({ seen: allCards().map((card) => card.id) }).catch((error) => {
    if (mine === page.refreshes) showFailure(error);
  });
  if (!state || mine !== page.refreshes) return;
  if (here().draw && !state.guarantee) return load();
  const hadFailed = page.failure;
  Object.assign(page, { refreshed: mine, failure: null });
  for (const card of allCards()) mark(card, state.marks[card.id] ?? {});
  show(state);
  offerNewHits(state);
  showAnswerButtons();
  if (hadFailed) gallery.lists.filter((list) => !list.cards.length).forEach(gallery.extend);
}

// Another tab, or the command line, may have labelled meanwhile.
window.onfocus = () => refresh();
