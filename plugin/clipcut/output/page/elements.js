// Building blocks. Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// The box lies in a frame of the picture's proportions, so both are fitted into any space alike.
function pictureOf(source, box, loading = "eager") {
  const image = element("img", { loading, alt: "", draggable: false, src: source });
  const picture = element("div", { className: "picture" }, image);
  image.onerror = () => (image.alt = "The picture cannot be read");
  image.onload = () => {
    if (!box || picture.querySelector("svg")) return;
    const [left, top, right, bottom] = box, width = image.naturalWidth, height = image.naturalHeight;
    const outline = shape("rect", { x: left * width, y: top * height, width: (right - left) * width, height: (bottom - top) * height });
    picture.append(shape("svg", { viewBox: `0 0 ${width} ${height}` }, outline));
  };
  return picture;
}

function isShortcut({ target, key, ctrlKey, metaKey, altKey }) {
  const isTyping = target.matches("select, input:not([type=checkbox])");
  const activates = (key === "Enter" || key === " ") && target.matches("button, a, input, summary");
  return !(isTyping || activates || ctrlKey || metaKey || altKey);
}

// A clicked control must not keep the focus, or the next Enter would press it again.
document.addEventListener("click", ({ target, detail }) => {
  if (detail) target.closest("button, summary, input[type=checkbox]")?.blur();
});
