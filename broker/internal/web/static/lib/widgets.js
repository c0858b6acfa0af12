// The small pieces that pages share.
import { sentenceOf } from './api.js';
import { h } from './dom.js';

/** @typedef {'good' | 'warning' | 'bad' | 'info' | ''} Tone */

export const iconAddress = new URL('../icon.svg', import.meta.url).href;

/**
 * Shows somebody's text exactly. Space at its ends is marked, and its direction cannot affect what is around it.
 * @param {string} text
 */
export function name(text) {
  const start = text.length - text.replace(/^[ \t\n]+/, '').length;
  let end = text.length;
  while (end > start && ' \t\n'.includes(text[end - 1])) end--;
  /** @param {string} space */
  const marked = (space) => space && h('span.space', { title: 'white space' }, space.replaceAll(' ', '␣').replaceAll('\t', '⇥').replaceAll('\n', '↵'));
  return h('bdi', {}, marked(text.slice(0, start)), text.slice(start, end), marked(text.slice(end)));
}

/**
 * Shows a word of the console's own in the place of a value, such as "none" or "unknown".
 * @param {string} word
 * @param {string} [reason]
 */
export const absent = (word, reason) => h('span.absent', { title: reason }, word);

/**
 * Shows a value that may be unknown.
 * @template T
 * @param {T | null | undefined} value
 * @param {(value: T) => Content} format
 */
export const maybe = (value, format) => (value === null || value === undefined ? absent('unknown') : format(value));

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export const tag = (tone, ...content) => h('span.tag', { class: tone }, content);

/**
 * @param {Tone} tone
 * @param {Content} headline
 * @param {Content} [detail]
 */
export function notice(tone, headline, detail) {
  return h('div.notice', { class: tone, role: tone === 'bad' || tone === 'warning' ? 'alert' : undefined },
    h('strong', {}, headline), detail && [' ', h('span', {}, detail)]);
}

/**
 * Shows what the broker could not find out.
 * @param {(string | Error)[] | undefined} problems
 */
export const warnings = (problems) => h('div.warnings', {}, problems?.map((problem) => notice('warning', sentenceOf(problem))));

/**
 * Shows a row of headline numbers. One with an address leads to what it counts.
 * @param {({label: string, value: Content, tone?: Tone, href?: string, note?: Content} | false)[]} entries
 */
export function figures(entries) {
  return h('div.figures', {}, entries.map((entry) => entry && h(entry.href ? 'a.figure' : 'div.figure', { key: entry.label, class: entry.tone, href: entry.href },
    h('span.label', {}, entry.label), ' ', h('span.value', {}, entry.value), entry.note && [' ', h('span.note', {}, entry.note)])));
}

/**
 * Shows labelled facts.
 * @param {([string, Content] | false)[]} entries
 */
export const facts = (entries) => h('dl.facts', {}, entries.map((entry) => entry && h('div', { key: entry[0] }, h('dt', {}, entry[0]), h('dd', {}, entry[1]))));

/**
 * Shows a titled part of a page.
 * @param {string} title
 * @param {Content} actions
 * @param {Content[]} content
 */
export const section = (title, actions, ...content) =>
  h('section', { key: title }, h('header', {}, h('h2', {}, title), h('div.actions', {}, actions)), content);

/**
 * Shows links to the views of one thing.
 * @param {{label: string, href: string, current: boolean}[]} views
 */
export const tabs = (views) =>
  h('nav.tabs', {}, views.map(({ label, href, current }) => h('a', { key: label, href, 'aria-current': current && 'page' }, label)));

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {'primary' | 'danger' | ''} [kind]
 */
export const button = (label, onclick, kind = '') => h('button', { key: label, type: 'button', class: kind, onclick }, label);
