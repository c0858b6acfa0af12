// The list of partitions, which the pages for the cluster and for one broker share.
import { bytes } from '../lib/format.js';
import { h } from '../lib/dom.js';
import { href } from '../lib/router.js';
import { canChange, may } from '../lib/state.js';
import { choiceBox, table } from '../lib/table.js';
import { absent, maybe, name } from '../lib/widgets.js';
import { reassign } from './actions.js';
import { partitionState, replicaList, states } from './partition.js';

/** @typedef {NonNullable<ParamsOf<'/partitions', 'get'>['state']>} State */

/** @typedef {import('../lib/table.js').Column<{topic: string, partition: number}>} NameColumn */

/**
 * On a phone, this column also has the partition's number.
 * @type {NameColumn}
 */
export const topicColumn = {
  title: 'Topic', sort: 'topic',
  cell: ({ topic, partition }) => [h('a', { href: href('topic', { topic }) }, name(topic)), h('div.on-phone.quiet', {}, `partition ${partition}`)],
};

/** @type {NameColumn} */
export const partitionColumn = { title: 'Partition', number: true, minor: true, cell: ({ partition }) => partition };

/** @param {URLSearchParams} query */
export const stateParam = (query) => /** @type {State | undefined} */ (query.get('state') || undefined);

/** @param {URLSearchParams} query */
export function stateChoice(query) {
  /** @type {[string, string][]} */
  const options = Object.entries(states).map(([state, { label }]) => [state, label[0].toUpperCase() + label.slice(1)]);
  return choiceBox(query, 'State', 'state', [['', 'Any state'], ...options.toSpliced(2, 0, ['leader-not-answering', 'Leader not answering'])]);
}

/**
 * @param {Schema<'AllPartitions'>} list
 * @param {URLSearchParams} query
 * @param {Content} empty is shown if there are no partitions in any state.
 */
export function partitionTable({ items, total }, query, empty) {
  return table({
    rows: items, total, query, key: ({ topic, partition }) => `${topic} ${partition}`, empty: stateParam(query) ? 'No partition is in this state.' : empty,
    columns: [
      topicColumn,
      partitionColumn,
      { title: 'State', sort: 'state', cell: (partition) => [partitionState(partition), h('div.on-phone', {}, replicaList(partition))] },
      { title: 'Leader', sort: 'leader', minor: true, cell: ({ leader }) => leader ?? absent('none') },
      { title: 'Replicas', minor: true, cell: replicaList },
      { title: 'Size', sort: 'bytes', number: true, minor: true, cell: (partition) => maybe(partition.bytes, bytes) },
      canChange() && may('alter') && { title: '', cell: (partition) => h('div.actions', {}, reassign(partition)) },
    ],
  });
}
