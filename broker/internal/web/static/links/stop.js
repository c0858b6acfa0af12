// The dialogs that promote a link's topics and fail them over, and what came of the last one.
import { send, unlessEmpty } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { saveJSON } from '../lib/files.js';
import { sentences, shortTable } from '../lib/findings.js';
import { count, counted, duration } from '../lib/format.js';
import { redraw } from '../lib/router.js';
import { button, maybe, name, notice, section, warnings } from '../lib/widgets.js';
import { lagColumns, stateTag } from './parts.js';

/** @typedef {Schema<'LinksStopPreview'> & {whole: boolean}} Preview */

/** @type {Map<string, {title: string, stopped: Schema<'LinksStopped'>}>} */
const outcomes = new Map();

/** @param {import('../lib/dialog.js').Values} values */
const choiceOf = (values) => ({ topics: unlessEmpty(values.topics.trim()) });

/**
 * @param {string} link
 * @param {string} topics
 */
const common = (link, topics) => ({
  /** @type {import('../lib/dialog.js').Field[]} */
  fields: [{ name: 'topics', label: 'Topics', value: topics, placeholder: 'all, which ends the link', help: 'A regular expression for whole names. The link goes on with the others.' }],
  /** @param {import('../lib/dialog.js').Values} values */
  preview: async (values) => ({ ...await send('post', '/links/{link}/failover/preview', { link }, choiceOf(values)), whole: !values.topics.trim() }),
  /** @param {Preview} preview */
  allows: (preview) => preview.whole || preview.mirrors.length > 0,
});

/** @param {Preview} preview */
const showMirrors = ({ mirrors, problems, left_out }) => [
  shortTable({
    rows: mirrors, key: (mirror) => mirror.topic, empty: 'No read-only topic is chosen.',
    columns: [{ title: 'Topic', cell: (mirror) => name(mirror.topic) }, { title: 'State', cell: stateTag }, ...lagColumns(false)],
  }),
  problems.length > 0 && [h('h3', {}, 'Problems'), sentences(problems, 3)],
  left_out.length > 0 && [h('h3', {}, 'Left out'), sentences(left_out, 3)],
];

/** @param {Preview} preview */
function showLoss({ lag }) {
  const period = lag.seconds === null ? 'It is not known for how long the mirrors have been incomplete.' : `The writes of up to the last ${duration(lag.seconds)} may be missing.`;
  if (lag.records === null) {
    const atLeast = lag.last_seen_records ? `At least ${counted(lag.last_seen_records, 'record')} will be lost.` : 'An unknown number of records may be lost.';
    return notice('bad', atLeast, `The source of ${counted(lag.unknown_partitions, 'partition')} has not been seen lately. ${period}`);
  }
  if (lag.records > 0) return notice('bad', `${counted(lag.records, 'record')} would be lost now.`, `${period} The source still answers, so a promotion would lose nothing.`);
  return notice('warning', 'The mirrors have everything now.', 'What is written to the source from now on may be lost. It still answers, so a promotion is safer.');
}

/**
 * @param {string} link
 * @param {string} title
 * @param {Schema<'LinksStopped'>} stopped
 */
function remember(link, title, stopped) {
  outcomes.set(link, { title, stopped });
  return `${title} ${stopped.warnings.length ? 'has ended with warnings' : 'is complete'}.`;
}

/**
 * @param {string} link
 * @param {string} topics
 * @returns {import('../lib/dialog.js').Action<Preview>}
 */
export function promote(link, topics) {
  const shared = common(link, topics);
  return {
    ...shared, title: `Promote link ${link}`, submit: 'Promote', danger: true,
    text: 'Stop the source’s producers and consumers first. The mirrors become ordinary topics once they have every record and the source is quiet, ' +
      'so nothing is lost. They then copy no more. Otherwise nothing changes, and you are told why.',
    fields: [...shared.fields, { name: 'ignore_consumers', label: 'Ignore consumers', type: 'checkbox', help: 'Goes ahead although groups at the source have members. Their later commits are not copied.' }],
    showPreview: showMirrors,
    run: async (values) => remember(link, 'The promotion',
      await send('post', '/links/{link}/promote', { link }, { ...choiceOf(values), ignore_consumers: Boolean(values.ignore_consumers) })),
  };
}

/**
 * @param {string} link
 * @param {string} topics
 * @returns {import('../lib/dialog.js').Action<Preview>}
 */
export const failOver = (link, topics) => ({
  ...common(link, topics), title: `Fail over link ${link}`, submit: 'Fail over', confirm: link,
  text: 'The mirrors become ordinary topics at once, without the source. What has not been copied stays there, open transactions are aborted, ' +
    'and groups may read some records again. This cannot be undone.',
  showPreview: (preview) => [preview.mirrors.length > 0 && showLoss(preview), showMirrors(preview)],
  run: async (values) => remember(link, 'The failover', await send('post', '/links/{link}/failover', { link }, choiceOf(values))),
});

/** @param {string} link */
export function forgetOutcome(link) {
  outcomes.delete(link);
  redraw();
}

/**
 * Shows where the partitions stopped. Only the response has the source's last known ends, so it can be saved.
 * @param {string} link
 */
export function showOutcome(link) {
  const outcome = outcomes.get(link);
  if (!outcome) return false;
  const { stopped } = outcome;
  return section(outcome.title, [button('Save as JSON', () => saveJSON(`${link}-stopped.json`, stopped)), button('Dismiss', () => forgetOutcome(link))],
    warnings(stopped.warnings),
    stopped.possible_losses.length > 0 && h('div.notice.warning', {}, h('strong', {}, 'The source may have records that are not here.'), sentences(stopped.possible_losses)),
    h('div.scrolling', {}, shortTable({
      rows: stopped.partitions, key: (p) => `${p.topic} ${p.partition}`, empty: 'The link had no topics.',
      columns: [
        { title: 'Partition', cell: (p) => name(`${p.topic}-${p.partition}`) },
        { title: 'State', minor: true, cell: stateTag },
        { title: 'Stopped at', number: true, cell: (p) => maybe(p.stop_offset, count) },
        { title: 'Source’s end', number: true, cell: (p) => maybe(p.source_end_offset, count) },
        { title: 'Aborted transactions', number: true, minor: true, cell: (p) => count(p.aborted_transactions) },
      ],
    })));
}
