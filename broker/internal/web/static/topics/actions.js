// The dialogs that create, change, trim and delete a topic.
import { APIError, send, unlessEmpty } from '../lib/api.js';
import { actionButton, partitionNumbers, wholeNumber } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { shortTable } from '../lib/findings.js';
import { bytes, count, counted } from '../lib/format.js';
import { href, navigate } from '../lib/router.js';
import { name, notice } from '../lib/widgets.js';
import { parseSettings } from './settings.js';

/** @typedef {Schema<'TopicsTopic'>} Topic */

export const createButton = () => actionButton('Create topic', {
  title: 'Create a topic',
  submit: 'Create',
  fields: [
    { name: 'name', label: 'Name', required: true, help: 'Letters, digits, dots, dashes and underscores.' },
    { name: 'partitions', label: 'Partitions', placeholder: "The cluster's default", help: 'More can be added later, but none taken away.' },
    { name: 'replication_factor', label: 'Replication factor', placeholder: "The cluster's default" },
    { name: 'policy', label: 'Cleanup', options: [
      ['', "The cluster's default"], ['delete', 'Delete old records'], ['compact', 'Keep the last record of each key'], ['compact,delete', 'Both'],
    ] },
    { name: 'retention', label: 'Retention', placeholder: "The cluster's default", help: 'Such as 12 h, 7 d or forever.', when: ({ policy }) => policy !== 'compact' },
    { name: 'settings', label: 'Other settings', type: 'textarea', placeholder: 'retention.bytes=10 GiB', help: 'One NAME=VALUE on each line.' },
  ],
  async run(values) {
    if (/^\s*\d+\s*$/.test(values.retention)) throw new APIError(400, 'the retention needs a unit, as in 7 d or 500 ms');
    const created = await send('post', '/topics', {}, {
      name: values.name.trim(),
      partition_count: wholeNumber(values.partitions, 'number of partitions'),
      replication_factor: wholeNumber(values.replication_factor, 'replication factor'),
      settings: parseSettings([values.policy && `cleanup.policy=${values.policy}`, values.retention.trim() && `retention.ms=${values.retention}`, values.settings].join('\n')),
    });
    // A user who may create a topic need not be allowed to see it.
    if (created.partition_count !== null) await navigate(href('topic', { topic: created.name }));
    return `Created topic ${created.name}.`;
  },
}, 'primary');

/** @param {Topic} topic */
export const addPartitionsButton = (topic) => actionButton('Add partitions', {
  title: `Add partitions to ${topic.name}`,
  submit: 'Add partitions',
  danger: true,
  text: 'Partitions cannot be taken away. Afterwards a key may go to another partition than the one that has its earlier records.',
  fields: [{ name: 'partitions', label: 'Partitions in all', required: true, help: `It has ${count(topic.partition_count)} now.` }],
  async run(values) {
    const partitions = wholeNumber(values.partitions, 'number of partitions') ?? 0;
    await send('put', '/topics/{topic}/partition-count', { topic: topic.name }, { partition_count: partitions });
    return `${topic.name} now has ${counted(partitions, 'partition')}.`;
  },
}, '');

/** @param {{from: number[], to: number[]}} move */
const dropsReplicas = ({ from, to }) => to.length < from.length;

/** @param {Record<string, string>} values */
const factorRequest = (values) => ({ replication_factor: wholeNumber(values.replication_factor, 'replication factor') ?? 0, throttle: values.throttle.trim() });

/** @param {Topic} topic */
export const replicationFactorButton = (topic) => actionButton('Replication', {
  title: `Change the replication factor of ${topic.name}`,
  submit: 'Start',
  text: 'The cluster chooses the brokers, across racks. The topic can be used meanwhile.',
  fields: [
    { name: 'replication_factor', label: 'Replication factor', required: true, help: `It is ${topic.replication_factor} now.` },
    { name: 'throttle', label: 'Throttle', placeholder: '50 MiB/s', help: 'How fast each broker may send and receive the copies, or none.' },
  ],
  preview: (values) => send('post', '/topics/{topic}/replication-factor/preview', { topic: topic.name }, factorRequest(values)),
  allows: (plan) => plan.moves.length > 0,
  confirm: topic.name,
  destroys: (plan) => plan.moves.some(dropsReplicas),
  showPreview: ({ moves, bytes: copied }) => [
    moves.length > 0 && notice('info', `${counted(moves.length, 'partition')} will change, with ${bytes(copied)} to copy.`),
    moves.some(dropsReplicas) && notice('warning', 'Replicas will be deleted.', 'The topic will survive fewer broker failures.'),
    shortTable({
      rows: moves, key: (move) => move.partition, empty: 'Every partition already has that many replicas.',
      columns: [
        { title: 'Partition', cell: (move) => move.partition },
        { title: 'Brokers now', cell: (move) => move.from.join(', ') },
        { title: 'Afterwards', cell: (move) => move.to.join(', ') },
        { title: 'To copy', number: true, minor: true, cell: (move) => bytes(move.bytes) },
      ],
    }),
  ],
  async run(values) {
    const { moves } = await send('put', '/topics/{topic}/replication-factor', { topic: topic.name }, factorRequest(values));
    return `Started ${counted(moves.length, 'reassignment')} of ${topic.name}.`;
  },
});

/** @param {Record<string, string>} values */
function trimPosition({ what, time, offset }) {
  if (what === 'offset') return String(wholeNumber(offset, 'offset') ?? '');
  if (what === 'time' && /^\s*\d+\s*$/.test(time)) throw new APIError(400, 'the time must be a date, or an age with a unit such as 7d');
  return what === 'time' ? time.replace(/^\s*(\d+) +([dhs])\s*$/, '$1$2') : 'end';
}

/** @param {Topic} topic */
export const trimButton = (topic) => actionButton('Trim', {
  title: `Delete old records of ${topic.name}`,
  submit: 'Delete records',
  confirm: topic.name,
  fields: [
    { name: 'what', label: 'Delete', options: [['time', 'The records before a time'], ['offset', 'The records before an offset'], ['end', 'All records']] },
    { name: 'time', label: 'Time', required: true, help: 'In UTC, such as 2026-03-01 09:30, or an age such as 7d or 12h.', when: ({ what }) => what === 'time' },
    { name: 'offset', label: 'First offset to keep', required: true, when: ({ what }) => what === 'offset' },
    { name: 'partitions', label: 'Partitions', placeholder: 'All', help: 'Such as 0, 3, 4.' },
  ],
  preview: (values) => send('post', '/topics/{topic}/trim/preview', { topic: topic.name }, {
    id: topic.id,
    before: trimPosition(values),
    partitions: unlessEmpty(partitionNumbers(values.partitions)),
  }),
  allows: (plan) => plan.records > 0,
  destroys: (plan) => plan.records > 0,
  showPreview(plan) {
    const affected = plan.partitions.filter(({ records }) => records > 0);
    return [
      plan.records > 0 && notice('bad', `Up to ${counted(plan.records, 'record')} will be deleted.`, 'Groups that have not read them never will.'),
      shortTable({
        rows: affected, key: (p) => p.partition, empty: 'There are no such records.',
        columns: [
          { title: 'Partition', cell: (p) => p.partition },
          { title: 'Start', number: true, minor: true, cell: (p) => count(p.start_offset) },
          { title: 'New start', number: true, cell: (p) => count(p.new_start_offset) },
          { title: 'End', number: true, minor: true, cell: (p) => count(p.end_offset) },
          { title: 'Deleted', number: true, cell: (p) => count(p.records) },
        ],
      }),
    ];
  },
  // It sends the offsets of the preview, so that records which have arrived since are kept.
  async run(_, plan) {
    const offsets = plan.partitions.filter(({ records }) => records > 0).map((p) => ({ partition: p.partition, offset: p.new_start_offset }));
    const { records } = await send('post', '/topics/{topic}/trim', { topic: topic.name }, { id: plan.id, offsets });
    return `Deleted ${counted(records, 'record')} of ${topic.name}.`;
  },
}, 'danger');

/** @param {Topic} topic */
export const deleteButton = (topic) => actionButton('Delete', {
  title: `Delete topic ${topic.name}`,
  submit: 'Delete topic',
  confirm: topic.name,
  text: [
    'This deletes ', h('strong', {}, name(topic.name)), ` with its ${counted(topic.partition_count, 'partition')}`,
    topic.records === null ? ' and all their records' : ` and ${counted(topic.records, 'record')}`,
    ", and the groups' offsets in it. Only a backup in an object store keeps the records for a time.",
  ],
  async run() {
    await send('delete', '/topics/{topic}', { topic: topic.name, id: topic.id });
    await navigate(href('topics'));
    return `Deleted topic ${topic.name}.`;
  },
});
