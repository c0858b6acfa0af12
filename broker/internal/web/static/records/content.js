// Shows a key or a value so that no two different ones look alike.
import { h } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { absent, name, tag } from '../lib/widgets.js';

/** These bound what one key or value adds to the list, and to the view of a whole record. */
const listedCharacters = 300;
const shownCharacters = 256 << 10;
const shownBinary = 16 << 10;
const mostMarks = 100;

/** How many characters the list keeps before a match. */
const beforeMatch = 10;

/** Indenting takes the square of the depth. */
const deepestJSON = 32;

/** Valid UTF-8 with such a character, like the number 7 in four bytes, is binary too. */
const unprintable = /(?![\t\n\r])\p{Cc}/u;

/**
 * @param {string} text
 * @param {string | undefined} encoding
 */
function bytesOf(text, encoding) {
  return encoding ? Uint8Array.from(atob(text), (character) => character.charCodeAt(0)) : new TextEncoder().encode(text);
}

/**
 * @param {string | null} text
 * @param {string | undefined} encoding
 */
export const sizeOf = (text, encoding) => (text === null ? 0 : bytesOf(text, encoding).length);

/** @param {Uint8Array} data */
const hexOf = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** @param {Uint8Array} data */
function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    const text = String.fromCharCode(...row.map((byte) => (byte >= 32 && byte < 127 ? byte : 46)));
    lines.push(`${at.toString(16).padStart(4, '0')}  ${hexOf(row).padEnd(47)}  ${text}`);
  }
  return lines.join('\n');
}

/**
 * Indents a JSON object or array, or returns undefined for other text. It copies each token as it is, because parsing
 * would round large numbers and drop repeated keys.
 * @param {string} text
 */
function indented(text) {
  try {
    if (!(JSON.parse(text) instanceof Object)) return undefined;
  } catch {
    return undefined;
  }
  let [result, depth] = ['', 0];
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g)) {
    if (token === '{' || token === '[') result += `${token}\n${'  '.repeat(++depth)}`;
    else if (token === '}' || token === ']') result += `\n${'  '.repeat(--depth)}${token}`;
    else if (token === ',') result += `,\n${'  '.repeat(depth)}`;
    else result += token === ':' ? ': ' : token;
    if (depth > deepestJSON || result.length > 4 * shownCharacters) return undefined;
  }
  return result;
}

/**
 * Cuts text without splitting a character.
 * @param {string} text
 * @param {number} length
 */
const beginning = (text, length) => text.slice(0, length).replace(/[\ud800-\udbff]$/, '');

/** @param {string} search */
const patternOf = (search) => new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')})`, 'i');

/**
 * Leaves out the beginning of a text if it would push what was searched for out of sight.
 * @param {string} text
 * @param {string} search
 */
function nearMatch(text, search) {
  const at = search ? text.search(patternOf(search)) : -1;
  return at > 2 * beforeMatch ? `…${text.slice(at - beforeMatch).replace(/^[\udc00-\udfff]/, '')}` : text;
}

/**
 * Marks where an element's text has what was searched for.
 * @param {VirtualElement} element
 * @param {string} search
 */
function marked(element, search) {
  if (!search) return element;
  const pattern = patternOf(search);
  /** @param {string} text */
  const withMarks = (text) => {
    const parts = text.split(pattern);
    return [parts.slice(0, 2 * mostMarks).map((part, i) => (i % 2 ? h('mark', {}, part) : part)), parts.slice(2 * mostMarks).join('')];
  };
  return h(element.tag, element.props, element.children.map((child) => (typeof child === 'string' && child ? withMarks(child) : child)));
}

/**
 * Shows a key or a value on one line.
 * @param {string | null} text
 * @param {string | undefined} encoding
 * @param {Content} none stands for null.
 * @param {{size?: number, search?: string}} [options] size is that of the whole, if text is only its beginning.
 */
export function brief(text, encoding, none, { size, search = '' } = {}) {
  if (text === null) return none;
  if (text === '') return absent('empty');
  const data = bytesOf(text, encoding);
  const binary = Boolean(encoding) || unprintable.test(text);
  const whole = binary ? hexOf(data.subarray(0, listedCharacters)) : nearMatch(text, search);
  const shown = beginning(whole, listedCharacters);
  return [
    binary && tag('', 'hex'),
    h('code', {}, binary ? shown : marked(name(shown.replace(/(?<=\S\s*)\n(?=\s*\S)/g, '↵')), search)),
    (shown !== whole || (size ?? 0) > data.length) && tag('', `cut from ${bytes(size ?? data.length)}`),
  ];
}

/**
 * Shows as much of a key or a value as a page can bear.
 * @param {string | null} text
 * @param {string | undefined} encoding
 * @param {Content} none stands for null.
 * @param {{size?: number, search?: string}} [options]
 */
export function full(text, encoding, none, { size, search = '' } = {}) {
  if (text === null || text === '') return h('p', {}, text === null ? none : absent('empty'));
  const data = bytesOf(text, encoding);
  const whole = size ?? data.length;
  /** @param {number} length */
  const note = (length) => length < whole && h('p.quiet', {}, `This is the first ${bytes(length)} of ${bytes(whole)}.`);
  if (encoding || unprintable.test(text)) return [h('pre.hex', {}, hexDump(data.subarray(0, shownBinary))), note(Math.min(data.length, shownBinary))];
  const shown = beginning(text, shownCharacters);
  const exact = h('pre', {}, marked(name(shown), search));
  const json = shown === text && indented(text);
  if (!json || json === text) return [exact, note(sizeOf(shown, undefined))];
  return [h('pre', {}, marked(name(json), search)), h('details', {}, h('summary', {}, 'As it is stored'), exact)];
}
