// Builds elements. Nothing here or elsewhere parses markup, so an agent's text stays text.

const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * Writes control, direction and invisible characters as escapes.
 * @param {string} text
 */
export function inert(text) {
  return text.replace(HIDDEN, (it) =>
    it === "\n" ? "\\n" : it === "\t" ? "\\t" : `\\u{${it.codePointAt(0)?.toString(16)}}`,
  );
}

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function nodes(children) {
  return children.flatMap((it) => {
    if (Array.isArray(it)) return nodes(it);
    if (it instanceof Node) return [it];
    return it === false || it == null ? [] : [inert(String(it))];
  });
}

/** @type {WeakMap<Node, Record<string, unknown>>} */
const listeners = new WeakMap();

/**
 * An element. A function among its attributes is a listener, and `style` is an object.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | Record<string, string> | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (typeof value === "function") listeners.set(element, { ...listeners.get(element), [name]: value });
    else if (typeof value === "object")
      for (const [key, it] of Object.entries(value)) element.style.setProperty(key, it);
    else element.setAttribute(name, value === true ? "" : inert(String(value)));
  }
  element.append(...nodes(children));
  return Object.assign(element, listeners.get(element));
}

/**
 * Text whose line breaks and tabs are its layout.
 * @param {string} text
 */
export function laidOut(text) {
  return document.createTextNode(text.replace(/[^\n\t]+/g, inert));
}

/**
 * Replaces what an element holds.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Makes what an element holds look like these children, and keeps each node that can stay. So the
 * focus, a selection, scrolling and what is unfolded stay too. Siblings that can change places need a
 * `data-key`. What an element with `data-own` holds is left to whoever filled it, until that value changes.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const wanted = nodes(children).map((it) => (it instanceof Node ? it : new Text(it)));
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const it of parent.childNodes) spare.get(sort(it))?.push(it) ?? spare.set(sort(it), [it]);
  const kept = wanted.map((it) => {
    const old = spare.get(sort(it))?.shift();
    if (old && old !== it) assimilate(old, it);
    return old ?? it;
  });
  for (const it of [...spare.values()].flat()) it.remove();
  let next = parent.firstChild;
  for (const it of kept) {
    if (it === next) next = next.nextSibling;
    else parent.insertBefore(it, next);
  }
}

/** @param {Node} node */
const sort = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * @param {Node} old
 * @param {Node} model
 */
function assimilate(old, model) {
  if (!(old instanceof HTMLElement && model instanceof HTMLElement)) {
    if (old.nodeValue !== model.nodeValue) old.nodeValue = model.nodeValue;
    return;
  }
  const isOwn = old.dataset.own !== undefined && old.dataset.own === model.dataset.own;
  for (const name of new Set([...old.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = model.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  Object.assign(old, listeners.get(model));
  if (!isOwn) refresh(old, [...model.childNodes]);
}

/**
 * Whether the focus or a selection is in an element.
 * @param {Element} element
 */
export function isInUse(element) {
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && selection.containsNode(element, true);
  return isSelected || element.contains(document.activeElement);
}

/** @param {string} selector */
export function one(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A function that runs once the calls to it have paused.
 * @param {() => unknown} work
 */
export function settled(work) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, 200);
  };
}
