// Builds elements. A user's text only ever becomes a text node.

const get = id => document.getElementById(id);

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const smallButton = (click, ...children) => element("button", { class: "small", click }, ...children);
const show = (id, ...children) => get(id).replaceChildren(...children.filter(Boolean));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Adds [value, text] options, and hides a list that offers no choice. */
function addOptions(id, options) {
  for (const [value, text] of options) get(id).add(new Option(text, value));
  get(id).hidden = !options.length;
}

/** Keeps a view's state with the browser's history, so that Back and reload restore all of it. */
function remember(state) {
  try {
    history.replaceState({ ...history.state, ...state }, "");
  } catch {
    // Safari limits how often this may be called. The view itself is unaffected.
  }
}
