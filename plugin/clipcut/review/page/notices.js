// What the page has to say: briefly in a toast, or above the gallery for as long as it holds.
const TOAST_MILLISECONDS = 6000;
let toastTimer;

function toast(message) {
  $("toast").textContent = message;
  $("toast").togglePopover(false); // shown anew, it lies above the lightbox
  $("toast").togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").togglePopover(false), TOAST_MILLISECONDS);
}

function notice(id, text, action, onclick) {
  const node = element("div", { id, className: "notice" }, element("span", {}, text), action && element("button", { onclick }, action));
  node.classList.toggle("problem", id === "unsaved" || id === "failure");
  return node;
}

function showNotices() {
  const { state, failure } = page;
  const notices = [
    outbox.problem && unsavedNotice(),
    failure && notice("failure", failure, "Try again", () => load({ afresh: true })),
    ...(state ? [...guaranteeNotices(state), heldNotice(state), invitation(state), ...state.warnings.map((text) => notice("", text))] : []),
  ].filter(Boolean);
  // Unchanged ones stay, so that a button is not replaced under the pointer.
  if (notices.map((node) => node.outerHTML).join("") !== $("notices").innerHTML) $("notices").replaceChildren(...notices);
}

function unsavedNotice() {
  const count = outbox.waiting.reduce((sum, { answers }) => sum + Object.keys(answers).length, 0);
  return notice("unsaved", `Not saved yet: ${counted(count, "answer")}. Keep this tab open. ${outbox.problem}`);
}

function heldNotice({ unfitted }) {
  const { cut, draw } = here();
  if (tabOf(here()) === "certify" || !(cut || draw)) return null;
  const why = draw ? "The cut is held for your guarantee." : "The cut is held where you placed it.";
  const effect = unfitted ? ` Newer labels (${number(unfitted)}) count only for their own pictures.` : "";
  return notice("held", why + effect, unfitted ? "Fit the cut to all labels" : "Back to the fitted cut", () => go({ ...here(), cut: "", draw: "" }));
}

function invitation({ status }) {
  const address = here();
  if (status === "ok" || address.cut || address.draw || ["teach", "certify"].includes(tabOf(address))) return null;
  const text = status === "no_match" ? "Nothing seems to match. If something should, a few answers can find it." : "This cut is a best guess. A few answers make it much better.";
  return notice("invitation", text, "Teach", () => go(changed({ tab: "teach" })));
}
