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
 * Replaces an element's children. Equal ones stay, which keeps a selection in them, and the focus
 * moves to the button with the same value.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  update(element, children, (old, node) => old.replaceWith(node));
}

/**
 * Like `fill`, at every depth: a button stays under the pointer while the text beside it changes.
 * It keeps its first handler, so that must look up what it needs when it is called.
 * @param {Element} element
 * @param {Child[]} children
 */
export function patch(element, ...children) {
  update(element, children, (old, node) => {
    if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode()))
      patch(old, ...node.childNodes);
    else old.replaceWith(node);
  });
}

/**
 * @param {Element} element
 * @param {Child[]} children
 * @param {(old: ChildNode, node: Node) => void} change
 */
function update(element, children, change) {
  const nodes = children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(child) : child;
  });
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  nodes.forEach((node, index) => {
    const old = element.childNodes[index];
    if (!old) element.append(node);
    else if (!old.isEqualNode(node)) change(old, node);
  });
  while (element.childNodes.length > nodes.length) element.lastChild?.remove();
  if (!focused || focused.isConnected) return;
  [...element.querySelectorAll("button")].find((button) => button.value !== "" &&
    button.value === focused.getAttribute("value"))?.focus({ preventScroll: true });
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

/** A panel that shows only its header until it is opened. @type {typeof panel} */
export function fold(id, title, beside, ...body) {
  const header = make("summary", {}, make("h2", {}, title), ...beside);
  return make("details", { id, className: "panel" }, header, ...body);
}

/**
 * Buttons of which one is pressed.
 * @template T
 * @param {string} label
 * @param {[string, T][]} choices
 * @param {import("./watched.js").Watched<T>} chosen
 * @param {AbortSignal} signal
 */
export function switches(label, choices, chosen, signal) {
  return make("div", { className: "buttons", role: "group", ariaLabel: label },
    ...choices.map(([title, value]) => {
      const button = make("button", { onclick: () => chosen.set(value) }, title);
      chosen.watch((now) => button.setAttribute("aria-pressed", String(now === value)), signal);
      return button;
    }));
}

/**
 * Offers choices in a list, and keeps the one that is chosen.
 * @param {HTMLSelectElement} select
 * @param {[string, string][]} choices each a value and its title
 * @param {string} chosen
 */
export function offer(select, choices, chosen = select.value) {
  fill(select, ...choices.map(([value, title]) => make("option", { value }, title)));
  select.selectedIndex = Math.max(0, choices.findIndex(([value]) => value === chosen));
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
