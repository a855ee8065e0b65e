// The page without a query, and the recent searches.
const RECENT_SEARCHES = 12;

const recentSearches = () => recall(localStorage, "recent", []);

function rememberSearch({ title }) {
  const address = addressText({ ...here(), tab: "", order: "" });
  keep(localStorage, "recent", [{ title, address }, ...recentSearches().filter((each) => each.title !== title)].slice(0, RECENT_SEARCHES));
  suggestPrompts();
}

function suggestPrompts() {
  const prompts = new Set(recentSearches().map(({ address }) => parseAddress(address).prompt));
  $("recent").replaceChildren(...[...prompts].filter(Boolean).map((value) => element("option", { value })));
}

// From the one line under which a query's labels are saved.
function addressOfMeaning(meaning) {
  const [prompt, ...rest] = meaning.split(/ (AND|OR|NOT|VERSUS) /), address = { ...parseAddress(""), prompt };
  for (let at = 0; at < rest.length; at += 2) address[rest[at].toLowerCase()].push(rest[at + 1]);
  return address;
}

function shortcuts(heading, entries) {
  const buttons = entries.map(([text, address]) => element("button", { onclick: () => go(address, { afresh: true }) }, text));
  return buttons.length ? [element("h2", {}, heading), element("div", { className: "chips" }, ...buttons)] : [];
}

function showStart({ total, cards, taught }) {
  // The labels of a search by example are saved under a digest of its picture, which cannot be searched for.
  const prompts = Object.entries(taught).filter(([meaning]) => !/<(image|vector) \w+>/.test(meaning));
  $("start").replaceChildren(
    ...shortcuts("Recent searches", recentSearches().map(({ title, address }) => [title, parseAddress(address)])),
    ...shortcuts("Searches with labels", prompts.map(([meaning, labels]) => [`${meaning} · ${number(labels)}`, addressOfMeaning(meaning)])),
  );
  document.title = "clipcut";
  showLists([newList("sample", `A glance at the ${counted(total, "picture")}. Type what you are looking for, or open one and find similar ones.`)]);
  addCards(gallery.lists[0], cards);
  $("prompt").focus();
}

suggestPrompts();
