// How a plan of reassignments is shown before it is carried out, and the throttle that goes with it.
import { h } from '../lib/dom.js';
import { bytes, count, counted } from '../lib/format.js';
import { table } from '../lib/table.js';
import { facts, name, notice } from '../lib/widgets.js';

/** A preview lists this many of its partitions. */
const previewRows = 100;

/** @type {import('../lib/dialog.js').Field} */
export const throttleField = {
  name: 'throttle', label: 'Throttle', value: '50 MiB/s', required: true,
  help: 'The rate at which each broker may send, and receive, the copies, with a unit. "none" is no limit.',
};

/** @param {number[]} brokers */
export const brokerIDs = (brokers) => brokers.join(', ');

/**
 * @param {number} before
 * @param {number} after
 * @param {(value: number) => string} format
 */
const change = (before, after, format) => (before === after ? format(after) : [h('span.quiet', {}, `${format(before)} → `), h('b', {}, format(after))]);

/**
 * @param {Schema<'ClusterPlan'>} plan
 * @param {string} nothing is shown if the plan moves nothing.
 */
export function showPlan({ moves, bytes: total, brokers }, nothing) {
  if (!moves.length) return notice('good', nothing);
  return h('div.plan', {},
    facts([['Partitions', count(moves.length)], ['To copy', bytes(total)]]),
    table({
      rows: brokers, key: ({ id }) => id, empty: '',
      columns: [
        { title: 'Broker', cell: ({ id }) => id },
        brokers.some(({ rack }) => rack) && { title: 'Rack', minor: true, cell: ({ rack }) => name(rack) },
        { title: 'Replicas', number: true, cell: ({ before, after }) => change(before.replica_count, after.replica_count, count) },
        { title: 'Leaders', number: true, minor: true, cell: ({ before, after }) => change(before.leader_count, after.leader_count, count) },
        { title: 'Stored', number: true, cell: ({ before, after }) => change(before.bytes, after.bytes, bytes) },
      ],
    }),
    h('details', {}, h('summary', {}, moves.length > previewRows ? `The first ${previewRows} of ${counted(moves.length, 'move')}` : 'Each move'),
      table({
        rows: moves.slice(0, previewRows), key: ({ topic, partition }) => `${topic} ${partition}`, empty: '',
        columns: [
          { title: 'Topic', cell: ({ topic }) => name(topic) },
          { title: 'Partition', number: true, cell: ({ partition }) => partition },
          { title: 'Replicas', cell: ({ from, to }) => `${brokerIDs(from)} → ${brokerIDs(to)}` },
          { title: 'To copy', number: true, minor: true, cell: (move) => bytes(move.bytes) },
        ],
      })));
}
