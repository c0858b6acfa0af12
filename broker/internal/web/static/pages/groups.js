import { lagNotes, lagOf, stateTag, trendOf, waitOf } from '../groups/lag.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, name, tag, warnings } from '../lib/widgets.js';
import { topicTabs } from '../topics/tabs.js';

const topicsShown = 3;

export default definePage({
  get section() {
    return new URLSearchParams(location.search).get('topic') ? 'topics' : 'groups';
  },
  title: (query) => query.get('topic') || 'Groups',
  load: (query, signal) => get('/groups', { ...listParams(query), topic: query.get('topic') ?? '' }, signal),
  render(groups, query) {
    const topic = query.get('topic');
    return [
      topic && topicTabs(topic, 'groups'),
      warnings(groups.warnings),
      toolbar(filterBox(query, 'Filter groups'), h('span.quiet', {}, counted(groups.total, 'group'))),
      table({
        rows: groups.items,
        total: groups.total,
        query,
        key: (group) => group.name,
        empty: groups.warnings.length ? 'No groups were found, but some may be missing.'
          : topic ? 'No group that you may see reads this topic.' : 'There are no groups that you may see. One appears when a consumer joins it or commits an offset.',
        columns: [
          { title: 'Group', sort: 'name', cell: nameOf },
          { title: 'State', sort: 'state', minor: true, cell: (group) => stateTag(group.state) },
          { title: 'Type', sort: 'type', minor: true, cell: (group) => group.type },
          { title: 'Broker', number: true, minor: true, cell: (group) => h('span', { title: 'The coordinator' }, group.coordinator) },
          { title: 'Members', sort: 'member_count', number: true, minor: true, cell: membersOf },
          !topic && { title: 'Topics', minor: true, cell: topicsOf },
          { title: topic ? 'Lag here' : 'Lag', sort: 'known_lag', number: true, cell: lagOf },
          { title: 'Waited', sort: 'lag_seconds', number: true, cell: (group) => group.topics.length > 0 && waitOf(group) },
          { title: 'Trend', minor: true, cell: trendTag },
        ],
      }),
    ];
  },
});

/** @typedef {Schema<'GroupsSummary'>} Group */

/** @param {Group} group */
const nameOf = (group) => (group.lag_status === 'forbidden' ? name(group.name) : h('a', { href: href('group', { group: group.name }) }, name(group.name)));

/** @param {Group} group */
function membersOf({ member_count, lag_status }) {
  return member_count === null ? absent(lag_status === 'unavailable' ? 'unknown' : 'hidden', lagNotes[lag_status]) : count(member_count);
}

/** @param {Group} group */
function topicsOf({ topics, lag_status }) {
  return h('div.group-topics', {},
    topics.slice(0, topicsShown).map((topic) => h('a', { key: topic, href: href('topic', { topic }) }, name(topic))),
    topics.length > topicsShown && absent(`and ${count(topics.length - topicsShown)} more`),
    lag_status === 'hidden' && absent(topics.length ? 'and hidden ones' : 'hidden', lagNotes.hidden));
}

/** @param {Group} group */
function trendTag(group) {
  if (group.lag_status === 'no-offsets' && group.topics.length) return absent('no offsets', lagNotes['no-offsets']);
  const trend = trendOf(group);
  return trend && h('span', { title: trend.note }, tag(trend.tone, trend.text));
}
