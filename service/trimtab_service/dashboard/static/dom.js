// Building the page. Strings only ever become text nodes or attribute values, so no name or reason can become markup.

const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit"];

/** `h("a.button", { href }, "Text")`. The attributes may be left out; null and false children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

export function svg(viewBox, path, className) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [picture, line] = [make("svg"), make("path")];
  for (const [name, value] of Object.entries({ viewBox, class: className, "aria-hidden": true })) {
    picture.setAttribute(name, value);
  }
  line.setAttribute("d", path);
  picture.append(line);
  return picture;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

/**
 * Give an element these children, changing only what differs, so that a live update keeps the focus, the selection
 * and open details. Items of a list that shifts carry a `data-key`.
 */
export function fill(parent, ...children) {
  const wanted = nodes(children);
  const key = (node) => node?.dataset?.key;
  const keyed = new Map([...parent.children].filter(key).map((child) => [key(child), child]));
  wanted.forEach((node, index) => {
    const here = parent.childNodes[index] ?? null;
    const old = key(node) ? keyed.get(key(node)) : !key(here) && here;
    if (!old || old.nodeName !== node.nodeName) return parent.insertBefore(node, here);
    if (old !== here) parent.insertBefore(old, here);
    patch(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (node instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  fill(old, ...node.childNodes);
}
