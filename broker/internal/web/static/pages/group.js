import { groupActions } from '../groups/actions.js';
import { lagNotes, lagOf, stateTag, trendOf, waitOf } from '../groups/lag.js';
import { get } from '../lib/api.js';
import { chart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { count, duration } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may } from '../lib/state.js';
import { filterBox, listParams, table } from '../lib/table.js';
import { absent, facts, figures, maybe, name, notice, section, warnings } from '../lib/widgets.js';

/** @typedef {Schema<'GroupDetail'>} Group */

export default definePage({
  section: 'groups',
  title: (query) => query.get('group') ?? 'Group',
  load: (query, signal) => get('/groups/{group}', { group: query.get('group') ?? '', ...listParams(query) }, signal),
  actions: groupActions,
  render: (group, query) => [
    warnings(group.warnings),
    group.missing_source_topics && notice('warning', 'The group waits for source topics that do not exist:', group.missing_source_topics.join(', ')),
    headline(group),
    group.topics.length > 0 && charts(group),
    facts([
      ['State', stateTag(group.state)],
      ['Members', group.member_count === null ? absent('hidden') : count(group.member_count)],
      ['Type', [group.type, group.type === 'classic' && group.protocol_type && group.protocol_type !== 'consumer' && [' (', name(group.protocol_type), ')']]],
      group.assignor !== '' && ['Assignor', name(group.assignor)],
      ['Coordinator', may('describe') ? h('a', { href: href('broker', { broker: group.coordinator }) }, `broker ${group.coordinator}`) : `broker ${group.coordinator}`],
    ]),
    section('Partitions', (group.topics.length > 1 || query.has('filter')) && filterBox(query, 'Filter by topic'), partitions(group, query)),
    section('Members', false, members(group)),
  ],
});

/** @param {Group} group */
function headline(group) {
  const trend = trendOf(group);
  const reads = group.topics.length > 0;
  return figures([
    { label: 'Lag', value: lagOf(group), note: lagNotes[group.lag_status], tone: group.lag_status === 'unavailable' ? 'warning' : '' },
    reads && { label: 'Waited', value: waitOf(group), note: 'By the oldest unread record' },
    reads && { label: 'Trend', value: trend?.text ?? absent('unknown'), tone: trend?.tone, note: trend ? trend.note : group.total_lag !== null && 'It takes some samples to tell' },
  ]);
}

/**
 * The charts end at the present values, so that they agree with the figures above them.
 * @param {Group} group
 */
function charts(group) {
  const latest = group.history.at(-1);
  const partial = group.lag_status === 'hidden';
  // The browser's clock is trusted only within the ten seconds between two samples.
  const sampledAt = latest?.timestamp_ms ?? Date.now();
  const now = Math.min(Math.max(Date.now(), sampledAt + 1), sampledAt + 10_000);
  const present = { ...group, timestamp_ms: now, lag: partial && latest?.lag !== null ? group.known_lag : group.total_lag };
  const samples = [...group.history, present];
  const scope = partial ? ', in the topics that you may see' : '';
  const bounded = samples.some((sample) => sample.lag_seconds_at_least);
  return h('div.charts', {},
    chart(`Lag in records${scope}`, samples.map((sample) => ({ at: sample.timestamp_ms, value: sample.lag })), count),
    chart(`Lag in time${scope}${bounded ? ' (at least)' : ''}`, samples.map((sample) => ({ at: sample.timestamp_ms, value: sample.lag_seconds })), duration));
}

/**
 * @param {Group} group
 * @param {URLSearchParams} query
 */
function partitions(group, query) {
  const clients = new Map(group.members.map((member) => [member.member_id, member.client_id]));
  const owned = group.type !== 'share' && Boolean(group.member_count);
  return table({
    rows: group.partitions,
    total: group.partition_count,
    query,
    key: (p) => `${p.topic} ${p.partition}`,
    empty: group.lag_status === 'hidden' ? 'You may not see the topics of this group.' : 'The group has no offsets, and subscribes to no topic that exists.',
    columns: [
      { title: 'Topic', sort: 'topic', cell: ({ topic }) => h('a', { href: href('topic', { topic }) }, name(topic)) },
      { title: '#', number: true, cell: (p) => p.partition },
      {
        title: group.type === 'share' ? 'Start' : 'Committed',
        number: true,
        cell: ({ topic, partition, committed_offset: offset }) =>
          offset === null ? absent('none') : h('a', { href: href('messages', { topic, partition, offset }), title: 'Show the records from here' }, count(offset)),
      },
      { title: 'End', number: true, minor: true, cell: (p) => maybe(p.end_offset, count) },
      {
        title: 'Lag',
        sort: 'lag',
        number: true,
        cell: ({ topic, lag }) => lag !== null ? count(lag) : h('a', { href: href('topic', { topic }) }, absent('unknown', 'The partition has no leader that answers')),
      },
      { title: 'Waited', sort: 'lag_seconds', number: true, minor: true, cell: waitOf },
      owned && { title: 'Client', minor: true, cell: (p) => (p.member_id === null ? absent('unassigned') : name(clients.get(p.member_id) ?? '')) },
      owned && { title: 'Host', minor: true, cell: (p) => p.host },
    ],
  });
}

/** @param {Group} group */
function members(group) {
  return table({
    rows: group.members,
    key: (member) => member.member_id,
    empty: group.member_count === null ? 'The members are hidden, because they read a topic that you may not see.' : 'The group has no members.',
    columns: [
      { title: 'Client', cell: (member) => name(member.client_id) },
      { title: 'Host', cell: (member) => member.host },
      { title: 'Partitions', cell: (member) => assignment(member.assignment) },
      { title: 'Member', minor: true, cell: (member) => h('span.quiet', {}, name(member.member_id)) },
      group.members.some((member) => member.instance_id !== null) && { title: 'Instance', minor: true, cell: (member) => name(member.instance_id ?? '') },
    ],
  });
}

/** @param {Record<string, number[]>} partitionsByTopic */
function assignment(partitionsByTopic) {
  const topics = Object.entries(partitionsByTopic);
  if (!topics.length) return absent('none');
  return topics.map(([topic, numbers]) => h('div', { key: topic }, name(topic), ' ', h('span.quiet', {}, ranges(numbers))));
}

/**
 * Writes sorted numbers as in "0–3, 7".
 * @param {number[]} numbers
 */
function ranges(numbers) {
  const firsts = numbers.filter((number, i) => number - 1 !== numbers[i - 1]);
  const lasts = numbers.filter((number, i) => number + 1 !== numbers[i + 1]);
  return firsts.map((first, i) => (first === lasts[i] ? first : `${first}–${lasts[i]}`)).join(', ');
}
