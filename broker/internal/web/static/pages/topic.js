import { partitionState, replicaList, stateCounts } from '../cluster/partition.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { facts, figures, maybe, name, notice, warnings } from '../lib/widgets.js';
import { addPartitionsButton, deleteButton, replicationFactorButton, trimButton } from '../topics/actions.js';
import { topicTabs } from '../topics/tabs.js';
import { cleanupPolicy, recordCount, topicOf } from '../topics/topic.js';

export default definePage({
  section: 'topics',
  title: (query) => query.get('topic') || 'Topic',
  load: (query, signal) => get('/topics/{topic}/partitions', { ...listParams(query), topic: topicOf(query) }, signal),
  actions({ topic }) {
    const writable = !topic.internal && topic.mirror_of === null;
    return [
      writable && topic.rights.includes('alter') && addPartitionsButton(topic),
      may('alter') && replicationFactorButton(topic),
      writable && topic.rights.includes('delete') && topic.cleanup_policy !== 'compact' && trimButton(topic),
      !topic.internal && topic.rights.includes('delete') && deleteButton(topic),
    ];
  },
  render: ({ topic, items, total, warnings: problems }, query) => [
    topicTabs(topic.name, 'partitions'),
    warnings(problems),
    topic.mirror_of !== null && notice('info', 'This topic is a read-only mirror,', [
      'which the link ', h('a', { href: href('link', { link: topic.mirror_of, topic: topic.name }) }, name(topic.mirror_of)), ' copies from another cluster.',
    ]),
    figures([
      { label: 'Partitions', value: count(topic.partition_count) },
      { label: 'Replication factor', value: topic.replication_factor },
      { label: 'Records', value: recordCount(topic.records, topic) },
      { label: 'Size', value: maybe(topic.bytes, bytes), note: topic.stored_bytes !== null && topic.stored_bytes !== topic.bytes && `${bytes(topic.stored_bytes)} with replicas` },
    ]),
    facts([
      ['State', stateCounts(topic.counts, { topic: topic.name })],
      ['Cleanup', cleanupPolicy(topic)],
      ['Minimum in sync', items.length > 0 && maybe(items[0].min_isr, count)],
      ['ID', h('code', {}, topic.id)],
      topic.internal && ['Kind', 'internal'],
    ]),
    (topic.partition_count > 10 || query.has('filter')) && toolbar(filterBox(query, 'Filter by number')),
    table({
      rows: items, total, query, key: (p) => p.partition, empty: 'The topic is being created or deleted.',
      columns: [
        { title: 'Partition', sort: 'partition', cell: (p) => topic.rights.includes('read')
          ? h('a', { href: href('messages', { topic: topic.name, partition: p.partition }) }, p.partition)
          : p.partition },
        { title: 'State', sort: 'state', cell: partitionState },
        { title: 'Replicas', sort: 'leader', cell: replicaList },
        { title: 'Start', sort: 'start_offset', number: true, minor: true, cell: (p) => maybe(p.start_offset, count) },
        { title: 'End', sort: 'end_offset', number: true, minor: true, cell: (p) => maybe(p.end_offset, count) },
        { title: 'Records', sort: 'records', number: true, cell: (p) => recordCount(p.records, topic) },
        { title: 'Size', sort: 'bytes', number: true, minor: true, cell: (p) => maybe(p.bytes, bytes) },
      ],
    }),
  ],
});
