// The form above the records, and the page's address, which holds what it asks for.
import { APIError } from '../lib/api.js';
import { partitionNumbers, wholeNumber } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { redraw, setQuery } from '../lib/router.js';
import { encodings } from './produce.js';

/** @param {URLSearchParams} query */
const fromOf = (query) => query.get('offset')?.trim() || query.get('time')?.trim() || '';

/**
 * @param {URLSearchParams} query
 * @returns {'newest' | 'oldest'}
 */
const orderOf = (query) => ((query.get('order') || (fromOf(query) && 'oldest')) === 'oldest' ? 'oldest' : 'newest');

/**
 * Returns the API's query for an address.
 * @param {URLSearchParams} query
 */
export function recordQuery(query) {
  const offset = wholeNumber(query.get('offset') ?? '', 'offset');
  if (offset !== undefined && query.get('time')?.trim()) throw new APIError(400, 'give either an offset or a time to begin at, and not both');
  const key = query.get('key') || undefined;
  return {
    from: String(offset ?? fromOf(query)) || undefined,
    order: orderOf(query),
    partitions: partitionNumbers(query.get('partition') ?? ''),
    search: query.get('search') || undefined,
    key,
    key_encoding: /** @type {Schema<'RecordsQuery'>['key_encoding']} */ ((key && query.get('encoding')) || undefined),
  };
}

/** What has been typed since the address last changed. */
let draft = { address: '', typed: /** @type {Record<string, string>} */ ({}) };

/** @param {URLSearchParams} query */
export function queryForm(query) {
  if (draft.address !== query.toString()) draft = { address: query.toString(), typed: {} };
  const { typed } = draft;
  /** @param {string} name */
  const valueOf = (name) => typed[name] ?? query.get(name) ?? '';
  const from = typed.from ?? fromOf(query);
  // Reading goes forward from a position that is typed, unless the order is chosen too.
  const order = typed.order ?? (from && !fromOf(query) ? 'oldest' : orderOf(query));

  /**
   * @param {string} name
   * @param {string} label
   * @returns {Props}
   */
  const field = (name, label, value = valueOf(name)) => ({
    name, value, 'aria-label': label, oninput: (event) => { typed[name] = event.target.value; redraw(); },
  });
  /**
   * @param {Props} props
   * @param {string} [title]
   */
  const input = (props, title) => h('input', { ...props, title, placeholder: props['aria-label'], spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off' });
  /** @param {[string, string][]} choices */
  const options = (choices) => choices.map(([value, label]) => h('option', { key: value, value }, label));

  /** @param {Event} event */
  function show(event) {
    event.preventDefault();
    const isOffset = /^[\d,]+$/.test(from.trim());
    const chosen = typed.order ?? order;
    setQuery({
      search: valueOf('search'), key: valueOf('key'), encoding: valueOf('key') && valueOf('encoding').replace('text', ''), partition: valueOf('partition').trim(),
      offset: isOffset ? from.trim() : '', time: isOffset ? '' : from.trim(), order: chosen === (from.trim() ? 'oldest' : 'newest') ? '' : chosen, live: '',
    }, true);
  }

  return h('form.toolbar.record-query', { onsubmit: show },
    input(field('search', 'Search keys, values and headers')),
    input(field('key', 'Exact key')),
    valueOf('key') !== '' && h('select', field('encoding', 'Key format', valueOf('encoding') || 'text'), options(encodings)),
    input(field('from', 'From offset or time', from), 'An offset, a time in UTC such as 2030-01-31 14:30, or a time ago such as 15m'),
    input(field('partition', 'Partitions'), 'Such as 0, 3. Without any, all are read.'),
    h('select', { ...field('order', 'Order', order), onchange: show }, options([['newest', 'Newest first'], ['oldest', 'Oldest first']])),
    h('button', {}, 'Show'));
}
