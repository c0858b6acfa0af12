// The changes that can be made to a group.
import { APIError, get, send, sentenceOf, unlessEmpty, withWarnings } from '../lib/api.js';
import { actionButton, announce, partitionNumbers, wholeNumber, words } from '../lib/dialog.js';
import { saveJSON } from '../lib/files.js';
import { shortTable } from '../lib/findings.js';
import { count, counted } from '../lib/format.js';
import { href, navigate } from '../lib/router.js';
import { absent, button, name, notice } from '../lib/widgets.js';

/** @typedef {Schema<'GroupDetail'>} Group */
/** @typedef {Schema<'GroupsPlan'>} Plan */

/** @param {Group} group */
export function groupActions(group) {
  return [
    moveButton(group),
    group.lag_status !== 'no-offsets' && button('Export', () => download(group.name)),
    importButton(group),
    group.lag_status !== 'no-offsets' && group.topics.length > 0 && deleteOffsetsButton(group),
    deleteButton(group),
  ];
}

/**
 * Says beforehand what the broker would refuse.
 * @param {Group} group
 */
const activeNotice = ({ member_count }) =>
  Boolean(member_count) && notice('warning', `The group has ${counted(member_count ?? 0, 'member')}.`, 'Stop its consumers first.');

/**
 * The part of an action that shows a plan, and then commits exactly that plan.
 * @param {Group} group
 */
const committingPlan = (group) => ({
  danger: true,
  showPreview: showPlan,
  /** @param {Plan} plan */
  allows: (plan) => plan.share || plan.partitions.some((p) => p.old_offset !== p.new_offset),
  /** @type {(values: unknown, plan: Plan) => Promise<string>} */
  run: async (_values, plan) => {
    await send('post', '/groups/{group}/move', { group: group.name }, plan);
    return `Committed new offsets in ${counted(plan.partitions.length, 'partition')}.`;
  },
});

/** @param {Group} group */
function moveButton(group) {
  const hasOffsets = group.lag_status !== 'no-offsets';
  /** @type {[string, string][]} */
  const topics = group.topics.map((topic) => [topic, topic]);
  return actionButton('Move offsets', {
    title: `Move the offsets of ${group.name}`,
    submit: 'Move offsets',
    text: activeNotice(group),
    fields: [
      { name: 'to', label: 'Move to', options: [['start', 'The start'], ['end', 'The end'], ['time', 'A time'], ['offset', 'An offset'], ['shift', 'A distance from the present offset']] },
      { name: 'time', label: 'Time', required: true, placeholder: '2026-03-01 09:30', help: 'In UTC, or a time ago such as 15m, 2h or 7d.', when: ({ to }) => to === 'time' },
      { name: 'offset', label: 'Offset', required: true, when: ({ to }) => to === 'offset' },
      { name: 'shift', label: 'Distance', required: true, placeholder: '+1', help: 'With + to skip records, or with - to read them again.', when: ({ to }) => to === 'shift' },
      { name: 'topic', label: 'Topic', options: [...(hasOffsets ? [/** @type {[string, string]} */ (['', 'All that it has offsets in'])] : []), ...topics, ['/', 'Others…']] },
      { name: 'topics', label: 'Topics', required: true, placeholder: 'orders, refunds', when: ({ topic }) => topic === '/' },
      { name: 'partitions', label: 'Partitions', placeholder: 'All', help: 'For example 0, 3, 7.' },
    ],
    preview: async (values) => send('post', '/groups/{group}/move/preview', { group: group.name }, {
      to: destinationOf(values),
      topics: unlessEmpty(words(values.topics || values.topic)),
      partitions: unlessEmpty(partitionNumbers(values.partitions)),
    }),
    ...committingPlan(group),
  }, '');
}

/**
 * Returns the API's form of a destination. The API tells the kinds apart by their form, so each is checked here.
 * @param {Record<string, string>} values
 */
function destinationOf({ to, time, offset, shift }) {
  if (to === 'offset') return String(wholeNumber(offset, 'offset') ?? '');
  if (to === 'time') {
    if (!/^\d+[-.a-z]/.test(time.trim())) throw new APIError(400, `"${time}" is no time; write it as 2026-03-01 09:30, or as 15m`);
    return time;
  }
  if (to !== 'shift') return to;
  const [, sign, digits] = /^([+-]?)(.*)$/.exec(shift.trim()) ?? [];
  if (!sign) throw new APIError(400, 'the distance needs a sign: + to skip records, or - to read them again');
  return sign + (wholeNumber(digits, 'distance') ?? '');
}

/** @param {Plan} plan */
function showPlan({ partitions, share }) {
  /** @param {(p: Plan['partitions'][number]) => number | null} value */
  const sum = (value) => partitions.reduce((total, p) => total + (value(p) ?? 0), 0);
  const [skipped, repeated, first] = [sum((p) => p.skipped), sum((p) => p.repeated), sum((p) => Number(p.old_offset === null))];
  const effects = [skipped > 0 && `skip ${counted(skipped, 'record')}`, repeated > 0 && `read ${counted(repeated, 'record')} again`].filter(Boolean);
  return [
    notice(effects.length ? 'warning' : 'info', effects.length ? `The group will ${effects.join(' and ')}.` : 'No committed position changes.', [
      first > 0 && `It gets its first offset in ${counted(first, 'partition')}. `,
      `Its lag here will be ${count(sum((p) => p.new_lag))}.`,
      share && ' A share group also forgets which later records it has finished.',
    ]),
    shortTable({
      rows: partitions,
      key: (p) => `${p.topic} ${p.partition}`,
      empty: '',
      columns: [
        { title: 'Topic', cell: (p) => name(p.topic) },
        { title: 'Partition', number: true, cell: (p) => p.partition },
        { title: 'Old', number: true, cell: (p) => (p.old_offset === null ? absent('none') : count(p.old_offset)) },
        { title: 'New', number: true, cell: (p) => count(p.new_offset) },
        { title: 'Skipped', number: true, minor: true, cell: (p) => (p.skipped ? count(p.skipped) : '') },
        { title: 'Read again', number: true, minor: true, cell: (p) => (p.repeated ? count(p.repeated) : '') },
      ],
    }),
  ];
}

/**
 * Saves a group's offsets as a file.
 * @param {string} group
 */
async function download(group) {
  try {
    const offsets = await get('/groups/{group}/offsets', { group });
    saveJSON(`${group}-offsets.json`, offsets);
    announce(withWarnings(`Exported ${counted(offsets.offsets.length, 'offset')}.`, offsets.warnings ?? []));
  } catch (error) {
    announce(`Nothing was exported. ${sentenceOf(error)}`);
  }
}

/** @param {Group} group */
function importButton(group) {
  return actionButton('Import', {
    title: `Import offsets into ${group.name}`,
    submit: 'Import offsets',
    text: activeNotice(group),
    fields: [
      { name: 'offsets', label: 'Offsets', type: 'textarea', required: true, help: 'Paste an export, of this group or of another.' },
      { name: 'clamp', label: 'Move an offset that is outside its log to the nearer end', type: 'checkbox' },
    ],
    preview: async ({ offsets, clamp }) => send('post', '/groups/{group}/offsets/preview', { group: group.name, clamp: clamp === 'on' }, parseExport(offsets)),
    ...committingPlan(group),
  }, '');
}

/** @param {string} text */
function parseExport(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new APIError(400, "this is not the JSON of an export; the command 'ikada group offsets import' also takes Kafka's CSV");
  }
}

/** @param {Group} group */
function deleteOffsetsButton(group) {
  return actionButton('Delete offsets', {
    title: `Delete offsets of ${group.name}`,
    submit: 'Delete offsets',
    danger: true,
    text: 'The group loses its place in the topic. A consumer that reads it again begins where its reset setting says.',
    fields: [{ name: 'topic', label: 'Topic', options: group.topics.map((topic) => [topic, topic]) }],
    run: async ({ topic }) => {
      const { offsets } = await send('delete', '/groups/{group}/offsets/{topic}', { group: group.name, topic });
      if (group.topics.length === 1 && !group.member_count) await navigate(href('groups'), true); // A group without offsets may cease to exist.
      return `Deleted ${counted(offsets.length, 'offset')} in ${topic}.`;
    },
  });
}

/** @param {Group} group */
function deleteButton(group) {
  return actionButton('Delete group', {
    title: `Delete group ${group.name}`,
    submit: 'Delete group',
    danger: true,
    text: [activeNotice(group), 'The group loses its place in every topic. Consumers that use its name again begin where their reset setting says.'],
    run: async () => {
      await send('delete', '/groups/{group}', { group: group.name });
      await navigate(href('groups'), true);
      return `Deleted group ${group.name}.`;
    },
  });
}
