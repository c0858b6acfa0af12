// Tables. The broker sorts, filters and pages a list, and the page's address holds the choice.
import { h } from './dom.js';
import { count } from './format.js';
import { hrefWith, setQuery } from './router.js';

const rowsPerPage = 50;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {string} [sort] is the API's name for the field.
 * @property {boolean} [number] aligns it right, and sorts the largest first.
 * @property {boolean} [minor] leaves it out on a narrow screen.
 */

/**
 * Returns the parameters of a list request for a page's query.
 * @param {URLSearchParams} query
 */
export function listParams(query) {
  return { filter: query.get('filter') ?? '', sort: query.get('sort') ?? '', skip: Math.max(0, Math.trunc(Number(query.get('skip'))) || 0), limit: rowsPerPage };
}

/**
 * @template Row
 * @param {object} options
 * @param {Row[]} options.rows
 * @param {(Column<Row> | false)[]} options.columns
 * @param {(row: Row) => string | number} options.key
 * @param {Content} options.empty is shown if there are no rows.
 * @param {URLSearchParams} [options.query] is needed if a column sorts.
 * @param {number} [options.total] is the length of the whole list, if rows is one page of it.
 */
export function table({ rows, columns, key, empty, query = new URLSearchParams(), total = rows.length }) {
  const { skip, filter, sort } = listParams(query);
  if (!total) return h('p.empty', {}, filter ? 'Nothing matches the filter.' : empty);
  const shown = columns.filter((column) => column !== false);
  /** @param {Column<Row>} column */
  const classOf = (column) => [column.number && 'number', column.minor && 'minor'].filter(Boolean).join(' ');
  return [
    h('div.table', {}, h('table', {},
      h('thead', {}, h('tr', {}, shown.map((column) => heading(column, sort, classOf(column))))),
      h('tbody', {}, rows.map((row) => h('tr', { key: key(row) },
        shown.map((column) => h('td', { key: column.title, class: classOf(column) }, column.cell(row)))))))),
    total > rows.length && pager(skip, rows.length, total),
  ];
}

/**
 * @param {{title: string, sort?: string, number?: boolean}} column
 * @param {string} sorted
 * @param {string} classes
 */
function heading({ title, sort, number }, sorted, classes) {
  if (!sort) return h('th', { key: title, class: classes }, title);
  const [first, second] = number ? [`-${sort}`, sort] : [sort, `-${sort}`];
  const direction = (sorted === sort && 'ascending') || (sorted === `-${sort}` && 'descending');
  return h('th', { key: title, class: classes, 'aria-sort': direction },
    h('button', { type: 'button', onclick: () => setQuery({ sort: sorted === first ? second : first, skip: '' }) }, title));
}

/**
 * @param {number} skip
 * @param {number} shown
 * @param {number} total
 */
function pager(skip, shown, total) {
  return h('p.pager', {},
    h('span', {}, shown ? `${count(skip + 1)} to ${count(skip + shown)} of ${count(total)}` : `The list has only ${count(total)}`),
    skip > 0 && h('a.button', { key: 'previous', href: hrefWith({ skip: Math.max(0, Math.min(skip, total) - rowsPerPage) || '' }) }, 'Previous'),
    skip + shown < total && h('a.button', { key: 'next', href: hrefWith({ skip: skip + shown }) }, 'Next'));
}

/**
 * Shows the controls above a list.
 * @param {Content[]} controls
 */
export const toolbar = (...controls) => h('div.toolbar', {}, controls);

let typing = 0;

/**
 * Shows a box whose text goes into the page's query as it is typed.
 * @param {URLSearchParams} query
 * @param {string} label
 */
export function filterBox(query, label, name = 'filter') {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && setQuery({ [name]: target.value, skip: '' }), 200);
  };
  return h('input', { type: 'search', name, placeholder: label, 'aria-label': label, value: query.get(name) ?? '', spellcheck: 'false', oninput });
}

/**
 * Shows a choice that goes into the page's query.
 * @param {URLSearchParams} query
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} options are values with their labels.
 */
export function choiceBox(query, label, name, options) {
  return h('select', { name, 'aria-label': label, value: query.get(name) ?? '', onchange: (event) => setQuery({ [name]: event.target.value, skip: '' }) },
    options.map(([value, text]) => h('option', { key: value, value }, text)));
}
