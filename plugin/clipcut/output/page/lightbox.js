// The gallery's current picture, enlarged.
function openLightbox() {
  $("lightbox").showModal();
  fillLightbox();
}

// A new element each time: one that only changed its source would show the last picture until the next had loaded.
function fillLightbox() {
  const card = gallery.current;
  if (!$("lightbox").open) return;
  $("lightbox-name").textContent = card?.name ?? "";
  $("lightbox-figures").textContent = [
    card?.distance != null && `distance ${card.distance.toFixed(3)}`,
    card?.probability != null && `chance of a match ${percent(card.probability)}`,
  ].filter(Boolean).join(" · ");
  $("stage").replaceChildren(...(card ? [pictureOf(gallery.sourceOf(card, card.list.size), card.box)] : []));
  if (card) sharpen("large");
  enableSteps();
}

function enableSteps() {
  $("previous").disabled = !canStep(-1);
  $("next").disabled = !canStep(1);
}

async function sharpen(size) {
  const shown = $("stage").querySelector("img"), sharper = element("img", { src: gallery.sourceOf(gallery.current, size) });
  const isReadable = await sharper.decode().then(() => true, () => false);
  if (isReadable && sharper.naturalWidth > shown.naturalWidth) shown.src = sharper.src;
  return sharper;
}

// To the picture's own pixels or, for a small one, to twice the size at which it fits.
async function toggleZoom(pointer) {
  const picture = $("stage").firstChild;
  if (!picture) return;
  Object.assign(picture.style, { width: "", height: "" });
  if (!picture.classList.toggle("zoomed")) return;
  const { naturalWidth: width, naturalHeight: height } = await sharpen("full");
  if (!width || !picture.classList.contains("zoomed")) return;
  const scale = Math.max(1, 2 * Math.min($("stage").clientWidth / width, $("stage").clientHeight / height));
  Object.assign(picture.style, { width: `${scale * width}px`, height: `${scale * height}px` });
  pan(pointer);
}

function pan(pointer) {
  const stage = $("stage"), { left, top, width, height } = stage.getBoundingClientRect();
  const [across, down] = pointer ? [(pointer.clientX - left) / width, (pointer.clientY - top) / height] : [0.5, 0.5];
  stage.scrollTo(across * (stage.scrollWidth - width), down * (stage.scrollHeight - height));
}

$("stage").onclick = toggleZoom;
$("stage").onpointermove = (event) => event.pointerType === "mouse" && pan(event);
$("zoom").onclick = () => toggleZoom();
$("close").onclick = () => $("lightbox").close();
$("previous").onclick = () => stepCard(-1);
$("next").onclick = () => stepCard(1);
