// Lists of findings that may be long, of which a page or a preview shows the first.
import { h } from './dom.js';
import { count } from './format.js';
import { table } from './table.js';
import { name } from './widgets.js';

const firstRows = 100;

/**
 * Shows sentences as a list, with all but the first few folded away.
 * @param {string[]} all
 */
export function sentences(all, shown = 5) {
  /** @param {string[]} some */
  const list = (some) => some.length > 0 && h('ul.sentences', {}, some.map((sentence) => h('li', {}, name(sentence))));
  return [list(all.slice(0, shown)), all.length > shown && h('details', {}, h('summary', {}, `${count(all.length - shown)} more`), list(all.slice(shown)))];
}

/**
 * Shows a table of the first rows, and counts the rest.
 * @template Row
 * @param {Parameters<typeof table<Row>>[0]} options
 */
export const shortTable = (options) => [
  table({ ...options, rows: options.rows.slice(0, firstRows) }),
  options.rows.length > firstRows && h('p.quiet', {}, `And ${count(options.rows.length - firstRows)} more.`),
];
