// Numbers and times as people read them. Each function returns "unknown" for null.

/** @typedef {number | null | undefined} Maybe */

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

/**
 * @param {(value: number) => string} format
 * @returns {(value: Maybe) => string}
 */
const known = (format) => (value) => (value === null || value === undefined ? 'unknown' : format(value));

export const count = known((value) => whole.format(value));

export const decimal = known((value) => rounded.format(value));

/**
 * Returns a count with its noun, as in "1 partition" or "2 partitions".
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

export const bytes = known((value) => {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10));
  return `${(power ? rounded : whole).format(value / 1024 ** power)} ${units[power]}`;
});

/** Takes seconds, and gives the two largest units. */
export const duration = known((seconds) => {
  if (seconds > 0 && seconds < 0.9995) return `${whole.format(Math.max(1, seconds * 1000))} ms`;
  if (seconds < 59.5) return `${(seconds < 10 ? rounded : whole).format(seconds)} s`;
  const total = Math.round(seconds);
  /** @type {[number, string][]} */
  const parts = [[Math.floor(total / 86400), 'd'], [Math.floor(total / 3600) % 24, 'h'], [Math.floor(total / 60) % 60, 'min'], [total % 60, 's']];
  const first = parts.findIndex(([amount]) => amount > 0);
  return parts.slice(first, first + 2).filter(([amount]) => amount > 0).map(([amount, unit]) => `${whole.format(amount)} ${unit}`).join(' ');
});

/**
 * Returns a time in UTC, which is how the whole console gives and takes times.
 * @param {number | string | null | undefined} at is in Unix milliseconds, or RFC 3339.
 */
export function time(at, withMillis = false) {
  if (at === null || at === undefined) return 'unknown';
  const date = new Date(at);
  return Number.isNaN(date.getTime()) ? String(at) : date.toISOString().replace('T', ' ').slice(0, withMillis ? -1 : -5);
}

/**
 * Returns the time of day, with its zone.
 * @param {number | string} at
 */
export const clock = (at) => `${time(at).slice(-8)} UTC`;
