// How a group's state and lag are put into words, in the list and on the group's page.
import { h } from '../lib/dom.js';
import { count, decimal, duration } from '../lib/format.js';
import { absent, tag } from '../lib/widgets.js';

/** @typedef {Schema<'GroupsSummary'>} Summary */

/** @type {Record<string, import('../lib/widgets.js').Tone>} */
const stateTones = { Stable: 'good', Empty: '', Dead: '', NotReady: 'warning' };

/** @param {string} state */
export const stateTag = (state) => tag(stateTones[state] ?? 'info', state);

/** Why a lag is not a whole sum. */
export const lagNotes = {
  complete: '',
  'no-offsets': 'The group has committed nothing',
  unavailable: 'A broker does not answer',
  hidden: 'You may not see some of its topics',
  forbidden: 'You may not describe this group',
};

/**
 * @param {string} value
 * @param {string} reason
 */
const atLeast = (value, reason) => [h('span.lower-bound', { title: reason }, 'at least'), ' ', h('span.unbroken', {}, value)];

/**
 * Rounds an estimate, so that it claims no more precision than it has.
 * @param {number} seconds
 */
function roughly(seconds) {
  const unit = [86_400, 3600, 60, 10].find((size) => seconds >= 2 * size) ?? 1;
  return duration(Math.round(seconds / unit) * unit);
}

/**
 * Shows a group's lag in records. A sum that lacks a part is marked as a lower bound.
 * @param {Summary} group
 */
export function lagOf({ total_lag, known_lag, lag_status }) {
  if (total_lag !== null) return count(total_lag);
  if (known_lag > 0) return atLeast(count(known_lag), lagNotes[lag_status]);
  return absent({ complete: '', 'no-offsets': 'no offsets', unavailable: 'unknown', hidden: 'hidden', forbidden: 'hidden' }[lag_status], lagNotes[lag_status]);
}

/**
 * Shows how long the oldest unread record has waited.
 * @param {{lag_seconds: number | null, lag_seconds_at_least: boolean}} wait
 */
export function waitOf({ lag_seconds, lag_seconds_at_least }) {
  if (lag_seconds === null) return absent('unknown');
  if (!lag_seconds_at_least) return duration(lag_seconds);
  return atLeast(duration(lag_seconds), 'The coordinator has not seen exactly when every unread record arrived');
}

/**
 * Returns a trend's headline, its tone and a note on it.
 * @param {Summary} group
 * @returns {{text: string, tone: import('../lib/widgets.js').Tone, note: string} | undefined}
 */
export function trendOf({ trend, total_lag, member_count }) {
  const perSecond = Math.abs(trend.records_per_second ?? 0);
  const rate = perSecond < 1 ? `${decimal(perSecond * 60)} records a minute` : `${decimal(perSecond)} records a second`;
  switch (trend.state) {
    case 'keeping-up':
      return { text: total_lag === 0 ? 'Caught up' : 'Keeping up', tone: 'good', note: '' };
    case 'shrinking':
      return { text: `Zero in ${roughly(trend.seconds_to_zero ?? 0)}`, tone: 'info', note: `Shrinking by ${rate}` };
    case 'growing':
      return { text: 'Growing', tone: 'warning', note: `By ${rate}` };
    case 'steady':
      return { text: 'Steady', tone: '', note: 'It reads as fast as records arrive' };
    case 'stalled':
      return { text: 'Stalled', tone: member_count ? 'bad' : 'warning', note: member_count ? 'Its members commit no progress' : 'Nothing is reading' };
  }
  return undefined;
}
