// Comparing a link with its source.
import { send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentences } from '../lib/findings.js';
import { count, counted, time } from '../lib/format.js';
import { redraw } from '../lib/router.js';
import { follow } from '../lib/task.js';
import { button, notice, section } from '../lib/widgets.js';

/** @type {Map<string, import('../lib/task.js').Task<Schema<'Comparison'>>>} */
const comparisons = new Map();

/** @param {string} link */
export function forgetComparison(link) {
  const task = comparisons.get(link);
  if (task) task.state = 'stopped';
  comparisons.delete(link);
  redraw();
}

/**
 * @param {string} link
 * @param {string} chosen
 * @returns {import('../lib/dialog.js').Action<void>}
 */
export const verifyLink = (link, chosen) => ({
  title: `Verify link ${link}`, submit: 'Start',
  text: 'The brokers read every record of the mirrors and of their sources, without the throttle, and compare them. Then they compare settings, ACLs, ' +
    'quotas and offsets. Closing this tab ends it within a minute.',
  fields: [{ name: 'topics', label: 'Topics', value: chosen, placeholder: 'all', help: 'A regular expression for whole names.' }],
  async run(values) {
    /** @param {{job?: string}} last */
    const ask = ({ job }) => send('post', '/links/{link}/verify', { link }, { topics: values.topics.trim(), job });
    const first = await ask({});
    forgetComparison(link);
    comparisons.set(link, follow(first, (result) => result.done, ask));
    return '';
  },
});

/** @param {string} link */
export function showComparison(link) {
  const task = comparisons.get(link);
  if (!task) return false;
  const { partition_count: partitions, total_partitions, records, differences } = task.result;
  const covered = `${counted(partitions, 'partition')} with ${counted(records, 'record')}`;
  return section(`Verification of ${time(task.startedAt)} UTC`, button(task.state === 'running' ? 'Stop' : 'Dismiss', () => forgetComparison(link)),
    task.state === 'running' && h('p.panel.progress', {}, h('progress', { value: partitions, max: total_partitions }),
      `Compared ${count(partitions)} of ${counted(total_partitions, 'partition')}, with ${counted(records, 'record')}`),
    task.state === 'failed' && notice('bad', 'The comparison has not finished.', task.error),
    task.state === 'done' && !differences.length && notice('good', `No difference in ${covered}.`),
    differences.length > 0 && h('div.notice.bad', {}, h('strong', {}, `${counted(differences.length, 'difference')} in ${covered}.`), sentences(differences)));
}
