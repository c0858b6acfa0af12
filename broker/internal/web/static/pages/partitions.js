import { electPreferred, electUnclean } from '../cluster/actions.js';
import { partitionTable, stateChoice, stateParam } from '../cluster/list.js';
import { states } from '../cluster/partition.js';
import { get } from '../lib/api.js';
import { wholeNumber } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, counted } from '../lib/format.js';
import { definePage, hrefWith } from '../lib/router.js';
import { filterBox, listParams, toolbar } from '../lib/table.js';
import { name, warnings } from '../lib/widgets.js';

/** @param {URLSearchParams} query */
const scopeOf = (query) => ({ topic: query.get('topic') ?? '', broker: wholeNumber(query.get('broker') ?? '', 'broker'), filter: query.get('filter') ?? '' });

/**
 * Reports whether the filter leaves the partitions of a state in the list. An action must not reach others.
 * @param {URLSearchParams} query
 * @param {string} state
 */
const lists = (query, state) => (stateParam(query) ?? state) === state;

export default definePage({
  section: 'partitions',
  title: () => 'Partitions',
  load: (query, signal) => get('/partitions', { ...listParams(query), ...scopeOf(query), state: stateParam(query) }, signal),
  actions: ({ counts }, query) => [
    counts.not_preferred > 0 && lists(query, 'not-preferred') && electPreferred(scopeOf(query)),
    counts.offline > 0 && lists(query, 'offline') && electUnclean(scopeOf(query)),
  ],
  render(list, query) {
    const { topic, broker } = scopeOf(query);
    return [
      warnings(list.warnings),
      toolbar(
        filterBox(query, 'Filter by topic'), stateChoice(query), h('span.broker-filter', {}, filterBox(query, 'Broker ID', 'broker')),
        topic && h('a.button', { href: hrefWith({ topic: '', skip: '' }), title: 'Show every topic' }, name(topic), ' ✕'),
        h('span.quiet', {}, counted(list.total, 'partition'))),
      stateLinks(list.counts),
      partitionTable(list, query, broker === undefined ? 'There are no partitions that you may see. Create a topic to get some.' : `Broker ${broker} has no replica that you may see.`),
    ];
  },
});

/** @param {Schema<'PartitionsCounts'>} counts */
function stateLinks(counts) {
  const present = Object.keys(states).map((state) => ({ state, partitions: Reflect.get(counts, state.replaceAll('-', '_')) })).filter(({ partitions }) => partitions > 0);
  return present.length > 0 && h('p.tags.states', {}, present.map(({ state, partitions }) => [
    h('a.tag', { key: state, class: states[state].tone, href: hrefWith({ state, skip: '' }), title: states[state].meaning }, `${count(partitions)} ${states[state].label}`), ' ',
  ]));
}
