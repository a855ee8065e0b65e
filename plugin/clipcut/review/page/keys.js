// The keyboard. A held key answers once.
const ANSWER_KEYS = {
  y: () => answerCurrent("yes"),
  n: () => answerCurrent("no"),
  c: () => answerCurrent("clear"),
  s: () => answerCurrent("skip"),
  u: undo,
  f: findSimilar,
};
const GALLERY_KEYS = {
  " ": () => pick(gallery.current),
  a: () => selectAll(true),
  escape: () => selectAll(false),
  "/": () => $("prompt").select(),
};

document.onkeydown = (event) => {
  if (!isShortcut(event) || document.querySelector("[popover='']:popover-open")) return;
  const key = event.key.toLowerCase(), action = ANSWER_KEYS[key] ?? ($("lightbox").open ? null : GALLERY_KEYS[key]);
  if (action && !event.repeat) action();
  if (action || browseByKey(event)) event.preventDefault();
};
