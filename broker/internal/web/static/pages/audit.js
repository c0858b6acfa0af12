import { APIError, get, orError, sentenceOf } from '../lib/api.js';
import { openDetails } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, time } from '../lib/format.js';
import { definePage, hrefWith } from '../lib/router.js';
import { choiceBox, filterBox, table, toolbar } from '../lib/table.js';
import { absent, button, facts, name, notice, tag, warnings } from '../lib/widgets.js';

/** @typedef {Schema<'TrailEvent'>} Event */
/** @typedef {ParamsOf<'/audit', 'get'>} Params */

const filters = ['kind', 'user', 'resource', 'outcome', 'hours', 'since', 'until'];
const [usualLimit, highestLimit] = [50, 500];

/** A row has so many phrases of so many characters, and the event's dialog has the rest. */
const [rowPhrases, rowCharacters] = [3, 120];

/** @type {Record<string, import('../lib/widgets.js').Tone>} */
const tones = { succeeded: 'good', denied: 'bad', failed: 'bad' };

/** @param {URLSearchParams} query */
const limitOf = (query) => (query.has('more') ? highestLimit : usualLimit);

export default definePage({
  section: 'audit',
  title: () => 'Audit trail',
  /** A filter that is refused leaves its controls on the page, and no events. */
  async load(query, signal) {
    const [kind, user, resource, outcome, hours, since, until] = filters.map((filter) => query.get(filter)?.trim() ?? '');
    if (!/^\d*$/.test(hours)) return new APIError(400, `the hours must be a whole number, and not "${hours}"`);
    const lastHours = hours && new Date(Math.max(0, Date.now() - Number(hours) * 3600_000)).toISOString();
    const params = /** @type {Params} */ ({ kind, user, resource, outcome, since: since || lastHours, until, limit: limitOf(query) });
    const trail = await orError(get('/audit', params, signal));
    if (trail instanceof APIError && trail.status !== 400 && trail.status !== 422) throw trail;
    return trail;
  },
  // A search may read the whole trail, so it is not repeated by itself.
  refresh: (trail, query) => (trail instanceof APIError || ['user', 'resource', 'outcome', 'until', 'more'].some((filter) => query.has(filter)) ? 0 : 10_000),
  render: (trail, query) => [controls(query), trail instanceof APIError ? notice('bad', sentenceOf(trail)) : events(trail, query)],
});

/** @param {URLSearchParams} query */
function controls(query) {
  const hours = query.get('hours') ?? '';
  /** @type {[string, string][]} */
  const periods = [['', 'Any time'], ['1', 'Last hour'], ['24', 'Last day'], ['168', 'Last week']];
  if (!periods.some(([value]) => value === hours)) periods.push([hours, `Last ${hours} hours`]);
  return h('div.audit-filters', {}, toolbar(
    filterBox(query, 'User', 'user'), filterBox(query, 'Resource, such as topic:orders', 'resource'),
    choiceBox(query, 'Kind', 'kind', [['', 'Any kind'], ['changes', 'Changes'], ['offsets', 'Offsets'], ['refusals', 'Refusals']]),
    choiceBox(query, 'Outcome', 'outcome', [['', 'Any outcome'], ['succeeded', 'Succeeded'], ['failed', 'Failed'], ['denied', 'Denied'], ['partial', 'Partial'], ['unknown', 'Unknown']]),
    query.has('since') ? filterBox(query, 'Since (UTC)', 'since') : choiceBox(query, 'Period', 'hours', periods),
    filterBox(query, 'Until (UTC)', 'until')));
}

/**
 * @param {Schema<'TrailPage'>} trail
 * @param {URLSearchParams} query
 */
function events({ events, more, warnings: missing }, query) {
  const none = filters.some((filter) => query.has(filter)) ? 'No event matches. A user or a resource must be named in full.' : 'No events yet.';
  return [
    warnings(missing),
    h('div.audit', {}, table({
      rows: events, key: (event) => event.id, empty: missing.length ? 'No event was found in what could be read.' : none,
      columns: [
        { title: 'Time (UTC)', cell: (event) => h('time', {}, time(event.time)) },
        { title: 'User', cell: (event) => [h('a', { href: hrefWith({ user: event.user }) }, brief(event.user)), h('div.quiet.minor', {}, event.address)] },
        { title: 'Action and resource', cell: (event) => [h('div', {}, brief(event.action)), resourceLink(event)] },
        { title: 'Outcome', cell: outcomeTag },
        { title: 'Details', minor: true, cell: details },
        { title: '', cell: (event) => button('View', () => view(event)) },
      ],
    })),
    more.length > 0 && h('p.pager', {},
      h('span', {}, `Only the latest ${limitOf(query)} ${new Intl.ListFormat('en').format(more)} are shown. Narrow the filter, or run ikada audit.`),
      !query.has('more') && h('a.button', { href: hrefWith({ more: 'on' }) }, 'Show more')),
  ];
}

/** @param {string} text */
function brief(text) {
  const characters = [...text];
  return name(characters.length > rowCharacters ? `${characters.slice(0, rowCharacters).join('')}…` : text);
}

/** @param {Event} event */
const resourceOf = ({ resource_type = '', resource }) => (resource ? `${resource_type}:${resource}` : resource_type);

/** @param {Event} event */
const resourceLink = (event) => event.resource_type && h('a', { href: hrefWith({ resource: `${event.resource_type}:${event.resource ?? ''}` }) }, brief(resourceOf(event)));

/** @param {Event} event */
const outcomeTag = ({ outcome, count: times = 1 }) => tag(tones[outcome] ?? 'warning', outcome, times > 1 && ` ${count(times)} times`);

/** @param {Schema<'AuditChange'>} change */
function phraseOf({ name, old, new: value }) {
  if (old === null) return value === null ? name : `${name}=${value}`;
  return value === null ? `${name} removed (was ${old})` : `${name}=${value} (was ${old})`;
}

/** @param {Event} event */
function details({ error, effect, changes, more_changes = 0 }) {
  const phrases = [error ?? '', effect === 'altered' ? '' : effect ?? '', ...changes.map(phraseOf)].filter(Boolean);
  const rest = phrases.length + more_changes - rowPhrases;
  return [phrases.slice(0, rowPhrases).map((phrase) => h('div.phrase', {}, brief(phrase))), rest > 0 && absent(`and ${count(rest)} more`)];
}

/** @param {Event} event */
function view(event) {
  /** @type {(label: string, text?: string) => [string, Content] | false} */
  const fact = (label, text) => (text ? [label, name(text)] : false);
  /** @param {string | null} text */
  const value = (text) => (text === null ? absent('none') : name(text));
  openDetails(event.action, [
    facts([
      ['Time', `${time(event.time, true)} UTC`], ['Outcome', outcomeTag(event)], fact('Resource', resourceOf(event)), fact('Effect', event.effect),
      fact('User', event.user), fact('From', event.address), fact('Client ID', event.client_id), fact('Listener', event.listener),
      event.broker >= 0 && ['Broker', event.broker], fact('Kind', event.kind), fact('ID', event.id),
    ]),
    event.error && notice('bad', name(event.error)),
    event.changes.length > 0 && table({
      rows: event.changes, key: (change) => change.name, empty: '',
      columns: [{ title: 'Change', cell: (change) => name(change.name) }, { title: 'Before', cell: (change) => value(change.old) }, { title: 'After', cell: (change) => value(change.new) }],
    }),
    event.more_changes ? h('p.quiet', {}, `And ${count(event.more_changes)} more, which ikada audit -o json lists.`) : false,
  ]);
}
