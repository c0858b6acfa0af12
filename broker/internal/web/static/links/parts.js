// How the pages show the state and the lag of a link, a topic or a partition.
import { bytes, count, duration } from '../lib/format.js';
import { absent, maybe, tag } from '../lib/widgets.js';

/** @typedef {Schema<'LinksLag'>} Lag */

/** @type {Record<string, import('../lib/widgets.js').Tone>} */
const tones = { active: 'good', copying: 'good', waiting: 'warning', paused: 'warning', stopping: 'warning', reversing: 'warning', halted: 'bad' };

/**
 * Returns the tone of a state. Nothing looks healthy while its lag is unknown or it has a problem.
 * @param {{state: string, lag?: Lag, problem_count?: number}} item
 */
export function toneOf({ state, lag, problem_count }) {
  const tone = tones[state] ?? '';
  return tone === 'good' && (lag?.unknown_partitions || problem_count) ? 'warning' : tone;
}

/** @param {Parameters<typeof toneOf>[0]} item */
export const stateTag = (item) => tag(toneOf(item), item.state);

/**
 * @param {number | null} value
 * @param {number} last is what was seen before the value became unknown.
 * @param {(value: number) => string} format
 */
const orLast = (value, last, format) => (value === null ? absent(last ? `unknown, last ${format(last)}` : 'unknown') : format(value));

/** @type {Record<'records' | 'bytes' | 'seconds', (lag?: Lag) => Content>} */
export const lagIn = {
  records: (lag) => (lag ? orLast(lag.records, lag.last_seen_records, count) : absent('none')),
  bytes: (lag) => (lag ? orLast(lag.bytes, lag.last_seen_bytes, bytes) : absent('none')),
  seconds: (lag) => (lag ? maybe(lag.seconds, duration) : absent('none')),
};

/**
 * @param {boolean} sortable
 * @returns {import('../lib/table.js').Column<{lag?: Lag}>[]}
 */
export const lagColumns = (sortable = true) => [
  { title: 'Lag, records', number: true, sort: sortable ? 'lag.records' : undefined, cell: (row) => lagIn.records(row.lag) },
  { title: 'Lag, size', number: true, minor: true, sort: sortable ? 'lag.bytes' : undefined, cell: (row) => lagIn.bytes(row.lag) },
  { title: 'Lag, time', number: true, minor: true, sort: sortable ? 'lag.seconds' : undefined, cell: (row) => lagIn.seconds(row.lag) },
];
