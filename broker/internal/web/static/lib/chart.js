// A line chart of one value over time.
import { h } from './dom.js';
import { clock } from './format.js';
import { absent } from './widgets.js';

/** @typedef {{at: number, value: number | null}} Point The time is in Unix milliseconds. An unknown value leaves a gap. */

/**
 * @param {string} title
 * @param {Point[]} points are in order of time.
 * @param {(value: number) => string} format
 */
export function chart(title, points, format) {
  const latest = points.at(-1);
  const caption = h('figcaption', {}, h('span.label', {}, title), ' ',
    h('span.value', {}, latest && latest.value !== null ? format(latest.value) : absent('unknown')));
  if (!latest || points.length < 2) return h('figure.chart', { key: title }, caption, h('p.pending', {}, 'There is no history yet.'));

  const peak = Math.max(...points.map(({ value }) => value ?? 0));
  /** @param {number} at */
  const x = (at) => (100 * (at - points[0].at)) / (latest.at - points[0].at || 1);
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const { at, value } of points) {
    if (value === null) runs.push([]);
    else runs.at(-1)?.push([x(at), 99 - (94 * value) / (peak || 1)]);
  }
  const step = 100 / (points.length - 1);
  return h('figure.chart', { key: title }, caption,
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}, with a peak of ${format(peak)}` },
      runs.filter((run) => run.length).map((run) => [
        h('polygon', { points: `${run[0][0]},100 ${run.join(' ')} ${run.at(-1)?.[0]},100` }),
        h('polyline', { points: `${run[0]} ${run.join(' ')}` }),
      ]),
      points.map(({ at, value }) => h('rect', { x: x(at) - step / 2, y: 0, width: step, height: 100 },
        h('title', {}, `${clock(at)}: ${value === null ? 'unknown' : format(value)}`)))),
    h('div.axis', {}, h('span', {}, clock(points[0].at)), ' ', h('span', {}, `peak ${format(peak)}`), ' ', h('span', {}, clock(latest.at))));
}
