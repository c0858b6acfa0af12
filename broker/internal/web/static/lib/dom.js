// Pages describe their elements with h, and patch changes only what differs. That keeps the focus, the
// selection and half-typed text through a refresh. Text only ever becomes a text node, never markup.
import { visible } from './text.js';

/**
 * Describes an element. The tag may carry classes, as in 'td.number'. A prop that begins with "on" is an
 * event handler, "key" identifies an element among its siblings, and false, null or undefined leaves a prop out.
 * @param {string} tag
 * @param {Props} [props]
 * @param {Content[]} children
 * @returns {VirtualElement}
 */
export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split('.');
  if (classes.length) props = { ...props, class: [...classes, props.class || ''].join(' ').trim() };
  return { tag: name, props, children: flatten(children) };
}

/**
 * Keeps an empty text in the place of what is left out, so that its siblings keep their positions.
 * @param {Content} content
 * @returns {(VirtualElement | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === false || content === null || content === undefined) return [''];
  return [typeof content === 'object' ? content : visible(String(content))];
}

/** @type {WeakMap<Node, VirtualElement>} */
const described = new WeakMap();

/**
 * Makes an element's children match content.
 * @param {Element} parent
 * @param {Content} content
 */
export function patch(parent, content) {
  patchChildren(parent, flatten(content));
}

/**
 * @param {Element} parent
 * @param {(VirtualElement | string)[]} children
 */
function patchChildren(parent, children) {
  // A child takes over the next unused node of the same kind: text, or the same tag and key.
  const unused = Map.groupBy([...parent.childNodes].reverse(), (node) => kindOf(described.get(node)));
  const nodes = children.map((child) => unused.get(kindOf(child))?.pop() ?? create(parent, child));
  for (const rest of unused.values()) rest.forEach((node) => node.remove());

  // Moving a node takes the focus from it, so the others are moved around the one that has it.
  const focused = nodes.find((node) => node.contains(document.activeElement));
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next || node === focused) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const child = children[i];
    if (typeof child !== 'string') update(/** @type {Element} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/** @param {VirtualElement | string | undefined} child */
function kindOf(child) {
  return typeof child === 'object' ? `${child.tag} ${child.props.key ?? child.props.name ?? child.props.class ?? ''}` : '';
}

/**
 * @param {Element} parent
 * @param {VirtualElement | string} child
 * @returns {ChildNode}
 */
function create(parent, child) {
  if (typeof child === 'string') return document.createTextNode('');
  return document.createElementNS(child.tag === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI, child.tag);
}

/**
 * @param {Element} element
 * @param {VirtualElement} wanted
 */
function update(element, wanted) {
  const before = described.get(element)?.props ?? {};
  described.set(element, wanted);
  patchChildren(element, wanted.children); // A select needs its options before its value.
  for (const name of Object.keys({ ...before, ...wanted.props })) {
    const value = wanted.props[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on') || name === 'checked') {
      Reflect.set(element, name, value ?? null);
    } else if (name === 'value' && element.matches('input, select, textarea')) {
      if (element !== document.activeElement) Reflect.set(element, name, value ?? '');
    } else if (value === false || value === null || value === undefined) {
      element.removeAttribute(name);
    } else {
      const text = value === true ? '' : String(value);
      element.setAttribute(name, name === 'title' || name === 'aria-label' ? visible(text) : text);
    }
  }
}
