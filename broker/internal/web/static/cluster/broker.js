// How pages draw a broker's state and traffic.
import { APIError, sentenceOf } from '../lib/api.js';
import { chart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { bytes, count, decimal } from '../lib/format.js';
import { absent, notice, tag } from '../lib/widgets.js';

/** @type {Record<string, [import('../lib/widgets.js').Tone, string]>} */
const states = { live: ['good', 'live'], stopping: ['warning', 'stopping'], 'not-answering': ['bad', 'not answering'], fenced: ['bad', 'down'] };

/** @param {{state: string, draining: boolean}} broker */
export const brokerState = ({ state, draining }) => h('span.tags', {}, tag(...states[state]), draining && [' ', tag('info', 'being decommissioned')]);

/** @param {{controller: boolean, voter: boolean}} broker */
export const brokerRole = ({ controller, voter }) => (controller && 'controller') || (voter ? 'voter' : 'non-voter');

/** @param {{state: string, leader_count: number}} broker */
export const leaderCount = ({ state, leader_count: leaders }) => (state === 'not-answering' ? absent(`was ${count(leaders)}`) : count(leaders));

/** @param {{state: string}} broker */
export const answers = ({ state }) => state === 'live' || state === 'stopping';

/** @param {Schema<'TrafficHistory'> | APIError} traffic */
export function trafficCharts(traffic) {
  if (traffic instanceof APIError) return notice('warning', 'The traffic is unknown.', sentenceOf(traffic));
  const { samples, lacks } = traffic;
  const partial = lacks.length ? `, without ${lacks.length > 1 ? 'brokers' : 'broker'} ${lacks.join(', ')}` : '';
  /** @param {'bytes_in_per_second' | 'bytes_out_per_second' | 'records_in_per_second'} rate */
  const points = (rate) => samples.map((sample) => ({ at: Date.parse(sample.end), value: sample[rate] }));
  /** @param {number} value */
  const byteRate = (value) => `${bytes(value)}/s`;
  return h('div.charts', {},
    chart(`Written${partial}`, points('bytes_in_per_second'), byteRate),
    chart(`Read${partial}`, points('bytes_out_per_second'), byteRate),
    chart(`Records written${partial}`, points('records_in_per_second'), (value) => `${decimal(value >= 100 ? Math.round(value) : value)}/s`));
}
