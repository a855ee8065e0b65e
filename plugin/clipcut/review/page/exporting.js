// Downloads, and copies of the pictures.
const ENDINGS = { csv: ".csv", json: ".json", parquet: ".parquet", report: "-report.html", cutoff: "-cutoff.json" };
const NAME_CHARACTERS = 60;

function fileName({ title }) {
  const words = title.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["hits"];
  return [...words.join("-")].slice(0, NAME_CHARACTERS).join("");
}

// The digest names the hits that the page counts. The server exports those, or refuses.
async function exportHits(request, details, finish) {
  const { loads } = page, view = viewOf(here());
  $("export-menu").hidePopover();
  document.body.classList.add("is-busy");
  try {
    if (outbox.waiting.length || page.refreshed !== page.refreshes) await sendAndRefresh();
    if (outbox.problem) throw new Error(`Nothing was exported, since some answers are not saved. ${outbox.problem}`);
    if (loads !== page.loads) throw new Error("Nothing was exported, since the page has moved on.");
    const { state } = page;
    await finish(await send(request, { view, digest: state.digest, ...details }), state);
  } catch (error) {
    toast(error.message);
    refresh();
  }
  document.body.classList.remove("is-busy");
}

function showCopied() {
  const text = recall(sessionStorage, "copied", "");
  Object.assign($("copied"), { textContent: text, hidden: !text });
}

for (const button of all("[data-download]")) {
  const kind = button.dataset.download;
  button.onclick = () => exportHits("download", { kind }, async (response, state) => {
    element("a", { href: URL.createObjectURL(await response.blob()), download: fileName(state) + ENDINGS[kind] }).click();
  });
}
onSubmit("copy", () => exportHits("copy", { folder: $("folder").value }, async (response, state) => {
  keep(sessionStorage, "copied", `Copied ${counted(state.hits, "picture")} to ${(await response.json()).path}`);
  showCopied();
}));
$("export-menu").onbeforetoggle = ({ newState }) => { if (newState === "open") $("folder").value = fileName(page.state); };
showCopied();
