// The prompt, the example, further terms, the filter and thinning.
function showForms(address) {
  $("prompt").value = address.prompt;
  $("like").hidden = !address.like;
  $("like").replaceChildren(...(address.like ? [element("img", { src: gallery.sourceOf({ id: address.like }, "small"), alt: "Example" }), "✕"] : []));
  $("filter").value = address.filter;
  $("dedupe").checked = Boolean(address.dedupe);
  $("per-video").value = address.per_video;
  $("order").value = address.order;
  $("chips").replaceChildren(...ROLES.flatMap((role) => address[role].map((term) => {
    const onclick = () => go(changed({ [role]: address[role].filter((each) => each !== term) }));
    return element("button", { title: "Remove this term", onclick }, `${role} ${term} ✕`);
  })));
  const isNarrowed = $("chips").children.length || address.filter || address.dedupe || address.per_video;
  if (isNarrowed || matchMedia("(min-width: 821px)").matches) $("narrowing").open = true;
}

function findSimilar() {
  const card = gallery.current, noTerms = Object.fromEntries(ROLES.map((role) => [role, []]));
  if (card) go(changed({ like: card.id, prompt: "", tab: "hits", ...noTerms }), { afresh: true });
}

function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    document.activeElement.blur(); // the keys go back to the pictures
    action();
  };
}

onSubmit("search", () => go(changed({ prompt: $("prompt").value.trim() }), { afresh: true }));
onSubmit("filtering", () => go(changed({ filter: $("filter").value.trim() }), { afresh: true }));
onSubmit("term", () => {
  const role = $("role").value, terms = new Set([...here()[role], $("term-text").value.trim()]);
  $("term-text").value = "";
  go(changed({ [role]: [...terms].filter(Boolean) }));
});
$("like").onclick = () => go(changed({ like: "" }));
$("dedupe").onchange = ({ target }) => go(changed({ dedupe: target.checked ? "1" : "" }));
$("per-video").onchange = ({ target }) => { target.blur(); go(changed({ per_video: target.value })); };
$("similar").onclick = findSimilar;
