// The figures beside the gallery.
function showFacts(state) {
  document.title = `${state.title} · clipcut`;
  $("hits").textContent = number(state.hits);
  $("total").textContent = `of ${counted(state.total, "picture")}`;
  Object.assign($("status"), { className: state.status, textContent: state.status.replace("_", " ") });
  $("reason").textContent = state.reason;
  $("terms").replaceChildren(...state.terms.flatMap(({ role, name, rows, status }) => [
    element("dt", {}, role === "query" ? name : `${role} ${name}`),
    element("dd", { className: status === "ok" ? "" : status }, number(rows) + (status === "unsure" ? ", unsure" : "")),
  ]));
  for (const name of ["precision", "recall"]) {
    const range = state.estimates?.[`${name}_range`];
    $(name).textContent = range?.map(percent).join(" to ") ?? "";
    $(name).parentNode.hidden = !range;
  }
  $("labels").textContent = number(state.labels);
  drawChart(state, state.threshold);
}

function markTab(tab) {
  for (const button of all("nav button[data-tab]")) button.setAttribute("aria-current", button.dataset.tab === tab);
}
