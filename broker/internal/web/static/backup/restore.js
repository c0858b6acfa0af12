// The dialog that brings topics back from the cluster's own backup.
import { send, sentenceOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentences, shortTable } from '../lib/findings.js';
import { count, counted, time } from '../lib/format.js';
import { name } from '../lib/widgets.js';

/** @param {Schema<'Restoration'>} plan */
const showPlan = ({ topics, group_count: groups, taken_ms, notes }) => [
  h('p', {}, `The backup of ${time(taken_ms)} UTC brings back ${counted(topics.length, 'topic')}, with the offsets of ${counted(groups, 'group')}.`),
  shortTable({
    rows: topics, key: (topic) => topic.name, empty: 'No topic.',
    columns: [
      { title: 'Restored as', cell: (topic) => name(topic.name) },
      { title: 'Partitions', number: true, cell: (topic) => count(topic.partitions.length) },
      { title: 'Offsets', number: true, cell: (topic) => count(topic.partitions.reduce((sum, p) => sum + Math.max(0, p.last - p.first + 1), 0)) },
    ],
  }),
  sentences(notes),
];

/**
 * @param {Schema<'AdminDeletedBackup'>} [deleted] is the topic to restore. Without it, the dialog asks for some.
 * @returns {import('../lib/dialog.js').Action<Schema<'Restoration'>>}
 */
export function restore(deleted) {
  /** @param {import('../lib/dialog.js').Values} values */
  const request = (values) => ({ topics: deleted?.id ?? values.topics.trim(), deleted: Boolean(values.deleted), suffix: values.suffix.trim() });
  return {
    title: deleted ? `Restore topic ${deleted.name}` : 'Restore topics', submit: 'Restore',
    text: 'A restored topic has the same offsets and settings, and its groups get their offsets back. No existing topic is replaced. It goes on if you close this tab.',
    fields: [
      { name: 'topics', label: 'Topics', required: true, when: () => !deleted, help: 'A regular expression for whole names, such as orders or orders.*' },
      { name: 'suffix', label: 'Suffix', placeholder: 'none', help: 'Is added to the name, such as .restored, if that is in use.' },
      { name: 'deleted', label: 'Prefer a deleted topic, or a copy that was set aside, to the live one', type: 'checkbox', when: () => !deleted },
    ],
    preview: (values) => send('post', '/backup/restore/preview', {}, request(values)),
    showPreview: showPlan,
    async run(values) {
      const { topics, warnings } = await send('post', '/backup/restore', {}, request(values));
      const what = topics.length === 1 ? `topic ${topics[0].name}` : counted(topics.length, 'topic');
      return warnings.length ? `The restore of ${what} has begun. ${sentenceOf(warnings[0])}` : `Restored ${what}.`;
    },
  };
}
