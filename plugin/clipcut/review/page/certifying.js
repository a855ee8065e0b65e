// Certify. Its draw lies in the address, so a guarantee outlives labels, reloads and a restarted server.
const PICTURES_AHEAD = 4;

const targetOf = ({ target }) => Number(target || 90) / 100;
const guaranteeName = ({ meaning }) => `guarantee ${JSON.stringify([meaning, here().filter])}`;

// The draw that the address should have: a new one on entering Certify, and none if that was left without an answer.
function drawFor(address, { guarantee, hits, latestNs, digest }) {
  const isCertifying = tabOf(address) === "certify";
  if (guarantee && (isCertifying || guarantee.answers)) return address.draw;
  return isCertifying && hits ? [latestNs, crypto.getRandomValues(new Uint32Array(1))[0], digest].join("_") : "";
}

// The guarantee needs the answers in the order of the draw.
gallery.mayLeave = (card) => card.list.name !== "certify" || card.label !== null;

async function nextDrawn(list, unanswered) {
  focusCard(unanswered[0]);
  if (list.hasMore && unanswered.length < PICTURES_AHEAD) await gallery.extend(list);
  if (gallery.lists.includes(list)) focusCard(list.cards.find((card) => card.label === null) ?? list.cards.at(-1));
}

function showGuarantee(state) {
  const { guarantee } = state, target = targetOf(here());
  Object.assign($("certificate"), { textContent: guarantee?.claim ?? "", hidden: !guarantee?.claim });
  if (guarantee?.claim) keep(localStorage, guaranteeName(state), { address: addressText(here()), precision: guarantee.precision });
  $("target").value = Math.round(100 * target);
  $("remaining").textContent = guarantee ? progressText(guarantee, percent(target)) : "There are no hits to certify.";
  const { answers = 0, remaining = null } = guarantee ?? {};
  $("reached").value = remaining === null ? 0 : remaining ? answers / (answers + remaining) : 1;
}

function progressText({ answers, matches, unanswered, remaining }, target) {
  if (!unanswered) return "Every hit has an answer, and the rejected ones are out of the set.";
  if (remaining === 0) return `${target} is guaranteed. Export the set, or go on to raise the figure.`;
  const soFar = answers ? `${number(matches)} of ${number(answers)} matched.` : "";
  if (remaining === null) return `${soFar} At that rate, ${target} is out of reach. Lower the target, or improve the cut first.`;
  return answers ? `${soFar} At that rate, about ${counted(remaining, "more answer")} to go.` : `${counted(remaining, "answer")} to go, if all match.`;
}

function guaranteeNotices(state) {
  if (page.lostGuarantee) return [notice("void", "The hits have changed since the guarantee was made, so it no longer holds.")];
  const earlier = !state.guarantee?.claim && recall(localStorage, guaranteeName(state));
  if (!earlier || parseAddress(earlier.address).draw === here().draw) return [];
  const text = `Your guarantee of ${Math.floor(100 * earlier.precision)}% is for other hits than these.`;
  return [notice("earlier", text, "Back to those hits", () => go(parseAddress(recall(localStorage, guaranteeName(state)).address)))];
}

function loseGuarantee(state) {
  page.lostGuarantee = true;
  if (parseAddress(recall(localStorage, guaranteeName(state))?.address).draw === here().draw) keep(localStorage, guaranteeName(state), null);
}

$("target").onchange = ({ target }) => { target.blur(); amendAddress({ target: target.value }); refresh(); };
