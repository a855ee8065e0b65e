// Requests to `clipcut review`, and what the browser keeps between them.
const urlOf = (request, parameters = {}) => `api/${request}?${new URLSearchParams({ collection: COLLECTION, ...parameters })}`;

// An error with `isRefusal` is about the request itself, so sending it again cannot help.
async function send(request, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(urlOf(request), options).catch(() => {
    throw new Error("clipcut review has stopped. Start it again, and this page goes on.");
  });
  if (response.ok) return response;
  const message = (await response.json().catch(() => null))?.error ?? "The request failed; the terminal may say why.";
  throw Object.assign(new Error(message), { isRefusal: response.status === 400 });
}

const call = async (request, body) => (await send(request, body)).json();

// sessionStorage belongs to one browser tab, and outlives a reload. localStorage is shared by all, and lasts.
const recall = (storage, name, otherwise) => JSON.parse(storage.getItem(`${COLLECTION} ${name}`)) ?? otherwise;
const keep = (storage, name, value) => storage.setItem(`${COLLECTION} ${name}`, JSON.stringify(value));

gallery.sourceOf = (card, size) => urlOf("image", { id: card.id, size });
