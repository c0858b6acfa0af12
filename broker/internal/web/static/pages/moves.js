import { cancelMoves, changeThrottle, choiceOf, rebalance, whileDraining } from '../cluster/actions.js';
import { partitionColumn, topicColumn } from '../cluster/list.js';
import { brokerIDs } from '../cluster/plan.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { canChange, may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, figures, maybe, notice, tag, warnings } from '../lib/widgets.js';

/** @typedef {Schema<'ClusterProgress'>} Move */

export default definePage({
  section: 'moves',
  title: () => 'Reassignments',
  load: (query, signal) => get('/reassignments', listParams(query), signal),
  refresh: ({ total, draining }) => (total || draining.length ? 2000 : 5000),
  actions: ({ total }) => [
    rebalance(),
    total > 0 && [changeThrottle('Throttle all', 'every reassignment', { all: true }), cancelMoves('Cancel all', 'every reassignment', { all: true })],
  ],
  render(list, query) {
    const filtered = Boolean(query.get('filter'));
    return [
      warnings(list.warnings),
      h('div', {}, list.draining.map(drain)),
      list.total > 0 && !filtered && figures([
        { label: 'Partitions moving', value: count(list.total), href: href('partitions', { state: 'reassigning' }) },
        { label: 'Copied', value: maybe(list.copied_bytes, bytes) },
        { label: 'Left to copy', value: list.bytes === null || list.copied_bytes === null ? absent('unknown') : bytes(Math.max(0, list.bytes - list.copied_bytes)) },
      ]),
      (list.total > 0 || filtered) && toolbar(filterBox(query, 'Filter by topic')),
      table({
        rows: list.items, total: list.total, query, key: ({ topic, partition }) => `${topic} ${partition}`,
        empty: ['No reassignment is in progress. Rebalance the cluster, or move one of the ', h('a', { href: href('partitions') }, 'partitions'), '.'],
        columns: [
          topicColumn,
          partitionColumn,
          { title: 'Replicas', minor: true, cell: ({ from, to }) => [h('span.quiet', {}, `${brokerIDs(from)} → `), brokerIDs(to)] },
          { title: 'Copied', sort: 'bytes', cell: progress },
          { title: 'Throttle', sort: 'throttle', number: true, minor: true, cell: ({ throttle }) => (throttle ? `${bytes(throttle)}/s` : absent('none')) },
          canChange() && may('alter') && { title: '', cell: rowActions },
        ],
      }),
    ];
  },
});

/** @param {Schema<'ClusterBroker'>} broker */
function drain({ id, obstacle, replica_count: replicas }) {
  const headline = [h('a', { href: href('broker', { broker: id }) }, `Broker ${id}`), obstacle ? ` cannot be emptied: ${obstacle}.` : ' is being decommissioned.'];
  return h('div.drain', { key: id }, notice(obstacle ? 'warning' : 'info', headline,
    [`${counted(replicas, 'replica is', 'replicas are')} left. `, h('span.actions', {}, whileDraining(id))]));
}

/** @param {Move} move */
function progress({ bytes: total, copied_bytes: copied, waits_for: away }) {
  if (total === null || copied === null) return tag('warning', `waits for ${away.length > 1 ? 'brokers' : 'broker'} ${brokerIDs(away)}`);
  if (total === 0) return absent('nothing to copy');
  return h('span.use', {}, h('progress', { max: total, value: copied }), ' ', h('span', {}, `${bytes(copied)} of ${bytes(total)}`));
}

/** @param {Move} move */
function rowActions(move) {
  const what = `the move of partition ${move.partition} of ${move.topic}`;
  return h('div.actions', {}, h('span.minor', {}, changeThrottle('Throttle', what, choiceOf([move]))), cancelMoves('Cancel', what, choiceOf([move])));
}
