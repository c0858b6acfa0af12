import { stateCounts } from '../cluster/partition.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may, mayCreateTopics } from '../lib/state.js';
import { choiceBox, filterBox, listParams, table, toolbar } from '../lib/table.js';
import { maybe, name, tag, warnings } from '../lib/widgets.js';
import { createButton } from '../topics/actions.js';
import { cleanupPolicy, recordCount } from '../topics/topic.js';

export default definePage({
  section: 'topics',
  title: () => 'Topics',
  load: (query, signal) => get('/topics', { ...listParams(query), internal: query.get('internal') === 'true' }, signal),
  actions: () => mayCreateTopics() && createButton(),
  render: (topics, query) => [
    warnings(topics.warnings),
    toolbar(
      filterBox(query, 'Filter topics'),
      choiceBox(query, 'Internal topics', 'internal', [['', 'Without internal topics'], ['true', 'With internal topics']]),
      topics.total > 0 && h('span.quiet', {}, counted(topics.total, 'topic'))),
    table({
      rows: topics.items, total: topics.total, query, key: (topic) => topic.name,
      empty: may('create') ? ['There are no topics yet. Create one here, or with ', h('code', {}, 'ikada topic create'), '.'] : 'There are no topics that you may see.',
      columns: [
        { title: 'Topic', sort: 'name', cell: (topic) => [
          h('a', { href: href('topic', { topic: topic.name }) }, name(topic.name)),
          topic.internal && [' ', tag('', 'internal')], topic.mirror_of !== null && [' ', tag('info', 'mirror')],
        ] },
        { title: 'State', sort: 'state', cell: (topic) => stateCounts(topic.counts, { topic: topic.name }) },
        { title: 'Partitions', sort: 'partition_count', number: true, minor: true, cell: (topic) => count(topic.partition_count) },
        { title: 'Replicas', sort: 'replication_factor', number: true, minor: true, cell: (topic) => topic.replication_factor },
        { title: 'Records', sort: 'records', number: true, minor: true, cell: (topic) => topic.rights.includes('read')
          ? h('a', { href: href('messages', { topic: topic.name }) }, recordCount(topic.records, topic))
          : recordCount(topic.records, topic) },
        { title: 'Size', sort: 'bytes', number: true, cell: (topic) =>
          maybe(topic.bytes, (size) => h('span', { title: `With all replicas: ${bytes(topic.stored_bytes)}` }, bytes(size))) },
        { title: 'Cleanup', minor: true, cell: cleanupPolicy },
      ],
    }),
  ],
});
