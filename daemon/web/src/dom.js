/** @typedef {Node | string | null | false} Child */

/**
 * Makes an element. Strings become text nodes, so a name can never turn into markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children. Equal ones stay, which keeps a selection or the focus in them.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const nodes = children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(child) : child;
  });
  nodes.forEach((node, index) => {
    const old = element.childNodes[index];
    if (!old) element.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (element.childNodes.length > nodes.length) element.lastChild?.remove();
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A name from a job: any length, any direction of writing.
 * @param {string | null} text
 */
export function name(text) {
  return make("bdi", { className: "name", title: text ?? "" }, text || "(unnamed)");
}

/** @param {Child[]} children */
export function note(...children) {
  return make("p", { className: "note" }, ...children);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} beside the title
 * @param {Child[]} body
 */
export function panel(id, title, beside, ...body) {
  const header = make("header", {}, make("h2", {}, title), ...beside);
  return make("section", { id, className: "panel", ariaLabel: title }, header, ...body);
}

/**
 * Runs an action for each of some keys, unless the key is meant for a control or the browser.
 * @param {Record<string, () => void>} actions
 * @param {AbortSignal} [signal]
 */
export function onKeys(actions, signal) {
  document.addEventListener("keydown", (event) => {
    const owners = event.key.startsWith("Arrow") ? "input, select, .scroll" : "input, select";
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    if (event.target instanceof Element && event.target.closest(owners)) return;
    event.preventDefault();
    actions[event.key]();
  }, { signal });
}
