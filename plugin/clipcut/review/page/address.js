// The page's address holds all that is on show, as in #prompt=fog&not=night&tab=hits.
const ROLES = ["and", "or", "not", "versus"];
const SETTINGS = ["prompt", "like", "filter", "dedupe", "per_video", "cut", "draw", "tab", "order", "target"];

function parseAddress(text) {
  const parameters = new URLSearchParams(text);
  return Object.fromEntries([
    ...SETTINGS.map((name) => [name, parameters.get(name) ?? ""]),
    ...ROLES.map((role) => [role, parameters.getAll(role)]),
  ]);
}

function addressText(address) {
  const pairs = Object.entries(address).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return String(new URLSearchParams(pairs.filter(([, value]) => value)));
}

const here = () => parseAddress(location.hash.slice(1));

function questionOf({ prompt, like, and, or, not, versus, filter }) {
  return { prompt, like, and_: and, or_: or, not_: not, versus, filter };
}

// As review/views.py has it. Times stay text, since JavaScript would round them.
function viewOf(address) {
  const [threshold, fitted_ns] = address.cut.split("_"), [since_ns, seed, digest] = address.draw.split("_");
  return {
    question: questionOf(address),
    dedupe: Boolean(address.dedupe),
    per_video: address.per_video || null,
    cut: address.cut ? { threshold, fitted_ns } : null,
    draw: address.draw ? { since_ns, seed, digest } : null,
  };
}

// A placed cut belongs to its question, and a draw to its hits, so each goes when those change.
function changed(changes) {
  const before = here(), after = { ...before, ...changes };
  const differ = (part) => JSON.stringify(part(before)) !== JSON.stringify(part(after));
  if (differ(questionOf)) after.cut = "";
  if (differ((address) => viewOf({ ...address, draw: "" }))) after.draw = "";
  return after;
}

function go(address, { afresh = false, replaces = false } = {}) {
  const isSame = addressText(address) === addressText(here());
  history[replaces || isSame ? "replaceState" : "pushState"](null, "", `#${addressText(address)}`);
  return load({ afresh });
}

const amendAddress = (changes) => history.replaceState(null, "", `#${addressText({ ...here(), ...changes })}`);

window.onpopstate = () => load();
