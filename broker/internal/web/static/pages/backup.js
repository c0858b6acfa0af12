import { restore } from '../backup/restore.js';
import { showVerification, verifyBackup } from '../backup/verify.js';
import { get, send, sentenceOf } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { sentences, shortTable } from '../lib/findings.js';
import { count, counted, duration, time } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, facts, figures, maybe, name, notice, section, warnings } from '../lib/widgets.js';

/** @typedef {Schema<'BackupsStatus'>} Status */

/** @type {Record<Status['state'], import('../lib/widgets.js').Tone>} */
const tones = { ok: 'good', unhealthy: 'bad', unknown: 'warning', off: 'warning' };

/** @param {number | undefined} at */
const moment = (at) => h('time', {}, time(at));

export default definePage({
  section: 'backup',
  title: () => 'Backup',
  load: (_query, signal) => get('/backup', {}, signal),
  actions: (status) => may('alter') && status.store && [
    status.active && actionButton('Back up now', {
      title: 'Back up now', submit: 'Back up',
      text: 'The cluster uploads everything that has been committed, without waiting for its next turn. It goes on if you close this tab.',
      run: async () => `The backup in ${(await send('post', '/backup/now', {})).store} is up to date.`,
    }, 'primary'),
    actionButton('Verify', verifyBackup),
    actionButton('Restore topics', restore()),
    status.active && actionButton('Sweep', {
      title: 'Sweep the store', submit: 'Sweep', danger: true,
      text: 'This deletes for good what interrupted uploads have left, and the deleted topics whose time is up. The cluster does the same by itself over time. ' +
        'It goes on if you close this tab.',
      async run() {
        const { partition_count: partitions, purged = 0 } = await send('post', '/backup/sweep', {});
        return `Swept ${counted(partitions, 'partition')}, and removed ${counted(purged, 'deleted topic')}.`;
      },
    }),
  ],
  render: (status, query) => [
    status.problems.map(({ what, advice }) => notice('bad', name(sentenceOf(what)), sentenceOf(advice))),
    warnings(status.warnings),
    status.store ? summary(status) : howToBegin(),
    may('alter') && showVerification(),
    copies('Being restored', status.restoring, false),
    status.store && deletedTopics(status, query),
    copies('Still in an earlier store', status.other_stores, { title: 'Keep this store', cell: (topic) => name(topic.store ?? '') }),
    copies('Copies set aside', status.set_aside, { title: 'Kept until (UTC)', cell: (topic) => moment(topic.until_ms) }),
    status.opted_out.length > 0 && section('Not backed up', false, h('div.panel', {},
      h('p.quiet', {}, 'These topics have remote.backup.enable=false. They would be restored without their records.'), sentences(status.opted_out, 10))),
  ],
});

const howToBegin = () => h('div.panel.guide', {},
  h('h2', {}, 'This cluster has no backup'),
  h('p', {}, 'Name an object store, and the cluster keeps its records, settings, users and offsets there. It can then bring back a deleted topic, or a lost cluster.'),
  h('ol', {},
    h('li', {}, 'Make a key, and keep a copy of it away from the brokers.', h('pre', {}, 'ikada cluster secret backup.key')),
    h('li', {}, 'Give every broker the key and these settings. The bucket must exist, and the prefix must be empty.',
      h('pre', {}, 'cluster.remote.url=s3://BUCKET/PREFIX\ncluster.remote.key.file=/etc/ikada/backup.key')),
    h('li', {}, 'Restart the brokers one at a time.')));

/** @param {Status} status */
const summary = (status) => [
  figures([
    { label: 'State', value: status.state, tone: tones[status.state], note: !status.active && 'nothing is written to the store' },
    {
      label: 'Lag', value: maybe(status.lag_seconds, duration), note: `aims at under ${duration(status.interval_seconds)}`,
      tone: Number(status.lag_seconds) > status.interval_seconds ? 'bad' : '',
    },
    { label: 'Partitions behind', value: maybe(status.behind, count), note: 'with records to upload' },
    { label: 'Failed transfers', value: maybe(status.failures, count), tone: status.failure ? 'bad' : '', note: 'since the brokers started' },
  ]),
  facts([
    ['Store', name(status.store)],
    ['Newest snapshot', status.snapshot_ms === null ? absent('none yet') : `${time(status.snapshot_ms)} UTC`],
    status.keys.length > 0 && ['Keys that open it', status.keys.join(', ')],
    status.slowest ? ['Furthest behind', name(status.slowest)] : false,
  ]),
];

/**
 * The status has all of them, so this list is filtered, sorted and paged here.
 * @param {Status} status
 * @param {URLSearchParams} query
 */
function deletedTopics(status, query) {
  const { filter, sort, skip, limit } = listParams(query);
  const matching = status.deleted.filter((topic) => topic.name.toLowerCase().includes(filter.trim().toLowerCase()))
    .sort((a, b) => (sort.endsWith('name') ? a.name.localeCompare(b.name) : b.deleted_ms - a.deleted_ms) * (sort === '-name' || sort === 'deleted' ? -1 : 1));
  return section('Deleted topics', false, (status.deleted.length > 1 || filter) && toolbar(filterBox(query, 'Filter by name')), table({
    rows: matching.slice(skip, skip + limit), total: matching.length, query, key: (topic) => topic.id,
    empty: status.warnings.length ? 'Unknown.' : 'None. A topic that is deleted can be restored from here, once the next backup has run.',
    columns: [
      { title: 'Topic', sort: 'name', cell: (topic) => (topic.name ? name(topic.name) : absent('unknown', 'No snapshot describes these objects, so they cannot be restored.')) },
      { title: 'ID', minor: true, cell: (topic) => h('code', {}, topic.id) },
      { title: 'Partitions', number: true, minor: true, cell: (topic) => count(topic.partition_count) },
      { title: 'Deleted (UTC)', sort: 'deleted', cell: (topic) => moment(topic.deleted_ms) },
      { title: 'Kept until (UTC)', minor: true, cell: (topic) => moment(topic.until_ms) },
      { title: '', cell: (topic) => h('div.actions', {}, may('alter') && topic.name && actionButton('Restore', restore(topic))) },
    ],
  }));
}

/**
 * @param {string} title
 * @param {Schema<'AdminTopicCopies'>[]} rows
 * @param {import('../lib/table.js').Column<Schema<'AdminTopicCopies'>> | false} last
 */
const copies = (title, rows, last) => rows.length > 0 && section(title, false, shortTable({
  rows, key: (row) => `${row.topic} ${row.store}`, empty: '',
  columns: [
    { title: 'Topic', cell: ({ topic, partition_count: partitions }) => (partitions ? h('a', { href: href('topic', { topic }) }, name(topic)) : absent(topic)) },
    { title: 'Partitions', number: true, cell: (row) => row.partition_count > 0 && count(row.partition_count) },
    last,
  ],
}));
