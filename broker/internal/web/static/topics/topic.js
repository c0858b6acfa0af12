// What the pages about topics share.
import { APIError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { absent, maybe, name } from '../lib/widgets.js';

/** @param {URLSearchParams} query */
export function topicOf(query) {
  const topic = query.get('topic')?.trim();
  if (!topic) throw new APIError(400, 'the address names no topic');
  return topic;
}

/**
 * Shows a count of offsets as one of records, of which compaction leaves fewer.
 * @param {number | null} records
 * @param {Schema<'TopicsTopic'>} topic
 */
export const recordCount = (records, topic) => maybe(records, (value) => value > 0 && topic.cleanup_policy?.includes('compact')
  ? h('span', { title: 'Compaction leaves fewer records than offsets.' }, `≤ ${count(value)}`)
  : h('span', { title: 'The offsets from the start to the end. The marker of a transaction takes one too.' }, count(value)));

/** @param {Schema<'TopicsTopic'>} topic */
export function cleanupPolicy({ cleanup_policy: policy, rights }) {
  if (policy !== null) return name(policy.replace(',', ', ') || 'none');
  return rights.includes('describe-configs') ? absent('unknown') : absent('hidden', "You have no permission to read this topic's settings.");
}
