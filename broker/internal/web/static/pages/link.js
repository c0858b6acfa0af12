import { APIError, get, send, sentenceOf } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { sentences } from '../lib/findings.js';
import { count, counted } from '../lib/format.js';
import { definePage, href, navigate } from '../lib/router.js';
import { may } from '../lib/state.js';
import { choiceBox, filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, facts, figures, maybe, name, notice, section } from '../lib/widgets.js';
import { lagColumns, lagIn, stateTag, toneOf } from '../links/parts.js';
import { alterLink, throttleText } from '../links/settings.js';
import { failOver, forgetOutcome, promote, showOutcome } from '../links/stop.js';
import { forgetComparison, showComparison, verifyLink } from '../links/verify.js';

/** @typedef {Schema<'LinkWithTopics'> | Schema<'LinkWithPartitions'>} Link */

const shownProblems = 3;

const states = /** @type {const} */ (['copying', 'waiting', 'paused', 'halted', 'stopping', 'promoted', 'failed-over', 'reversing']);

/** @param {URLSearchParams} query */
const stateChoice = (query) => choiceBox(query, 'State', 'state', [['', 'Any state'], ...states.map((state) => /** @type {[string, string]} */ ([state, state]))]);

export default definePage({
  section: 'links',
  title: (query) => `Link ${query.get('link') ?? ''}`,
  /** @returns {Promise<Link>} */
  async load(query, signal) {
    const [link, topic] = [query.get('link')?.trim(), query.get('topic')?.trim()];
    if (!link) throw new APIError(400, 'the address names no link');
    const params = { ...listParams(query), link, state: states.find((state) => state === query.get('state')) };
    return topic ? get('/links/{link}/topics/{topic}', { ...params, topic }, signal) : get('/links/{link}', params, signal);
  },
  actions: (link) => may('alter') && actions(link),
  render: (link, query) => [
    link.problems.slice(0, shownProblems).map((problem) => notice('bad', name(problem))),
    link.problems.length > shownProblems && h('div.notice.bad', {}, sentences(link.problems.slice(shownProblems), 0)),
    figures([
      {
        label: 'State', value: link.state, tone: toneOf(link),
        note: link.lag?.unknown_partitions ? `${counted(link.lag.unknown_partitions, 'partition')} out of touch` : `${count(link.read_only_count)} of ${counted(link.mirror_count, 'topic')} read-only`,
      },
      link.halted_count > 0 && { label: 'Halted topics', value: count(link.halted_count), tone: 'bad', href: href('link', { link: link.name, state: 'halted' }) },
      ...link.lag ? [
        { label: 'Lag, records', value: lagIn.records(link.lag) },
        { label: 'Lag, size', value: lagIn.bytes(link.lag) },
        { label: 'Lag, time', value: lagIn.seconds(link.lag) },
      ] : [],
    ]),
    facts([
      ['Source', name(link.source.join(', '))], ['Its cluster ID', name(link.source_cluster_id)],
      ['Topics', link.topics ? name(link.topics) : absent('all')], ['Groups', link.groups ? name(link.groups) : absent('all')],
      ['ACLs', link.acls ? 'copied' : 'skipped'], ['Quotas', link.quotas ? 'copied' : 'skipped'], ['Throttle', throttleText(link.throttle)],
    ]),
    may('alter') && [showOutcome(link.name), showComparison(link.name)],
    'mirrors' in link ? topics(link, query) : partitions(link, query),
    link.left_out.length > 0 && section('Left out', false, h('div.panel', {}, sentences(link.left_out, 10))),
    link.state === 'ended' && section('Failing back', false, h('div.panel', {},
      h('p', {}, 'If the source is an Ikada cluster, it can become the mirror of this one. That is a command, because it saves the records that only the source has to files on your machine:'),
      h('pre', {}, `ikada link reverse ${link.name} -b OLD_SOURCE:PORT --source THIS_CLUSTER:PORT`))),
  ],
});

/**
 * On the page of one topic, the dialogs begin with that topic chosen.
 * @param {Link} link
 */
function actions(link) {
  const chosen = 'mirror' in link ? link.mirror.topic.replaceAll('.', '\\.') : '';
  const running = link.state !== 'ended';
  const params = { link: link.name };
  return [
    actionButton('Verify', verifyLink(link.name, chosen)),
    actionButton('Change', alterLink(link)),
    link.state === 'active' && actionButton('Pause', {
      title: `Pause link ${link.name}`, submit: 'Pause', text: 'The link makes no more requests to its source. The mirrors stay readable, and fall behind.',
      run: () => send('post', '/links/{link}/pause', params).then(() => `Paused link ${link.name}.`),
    }),
    running && (link.state === 'paused' || link.halted_count > 0) && actionButton('Resume', {
      title: `Resume link ${link.name}`, submit: 'Resume', text: 'The link goes on copying. A halted partition is compared with its source again, and halts again if that still differs.',
      run: () => send('post', '/links/{link}/resume', params).then(() => `Resumed link ${link.name}.`),
    }, link.state === 'paused' ? 'primary' : ''),
    link.state === 'active' && actionButton('Promote', promote(link.name, chosen), ''),
    (running || link.read_only_count > 0) && actionButton('Fail over', failOver(link.name, chosen)),
    link.read_only_count === 0 && actionButton('Delete', {
      title: `Delete link ${link.name}`, submit: 'Delete', confirm: link.name,
      text: 'Its topics, ACLs and quotas stay. The source’s login is forgotten, late writes to the source are no longer reported, and the link can no longer be reversed.',
      async run() {
        const { unresolved } = await send('delete', '/links/{link}', params);
        forgetOutcome(link.name);
        forgetComparison(link.name);
        await navigate(href('links'));
        const last = unresolved.length > 0 ? ` Nothing will report ${counted(unresolved.length, 'finding')} again, such as this. ${sentenceOf(unresolved[0])}` : '';
        return `Deleted link ${link.name}.${last}`;
      },
    }),
  ];
}

/**
 * @param {Schema<'LinkWithTopics'>} link
 * @param {URLSearchParams} query
 */
function topics(link, query) {
  return section('Topics', false, link.mirror_count > 0 && toolbar(filterBox(query, 'Filter by name'), stateChoice(query)), table({
    rows: link.mirrors.items, total: link.mirrors.total, query, key: (mirror) => mirror.topic,
    empty: link.mirror_count ? 'No topic is in this state.' : 'The link mirrors no topic yet.',
    columns: [
      { title: 'Topic', sort: 'topic', cell: ({ topic }) => h('a', { href: href('link', { link: link.name, topic, state: query.get('state') }) }, name(topic)) },
      { title: 'State', sort: 'state', cell: stateTag },
      { title: 'Partitions', sort: 'partition_count', number: true, minor: true, cell: (mirror) => count(mirror.partition_count) },
      ...lagColumns(),
    ],
  }));
}

/**
 * @param {Schema<'LinkWithPartitions'>} link
 * @param {URLSearchParams} query
 */
function partitions(link, query) {
  const { topic } = link.mirror;
  const rows = link.partitions.items;
  const links = [h('a.button', { href: href('link', { link: link.name }) }, 'All topics'), h('a.button', { href: href('topic', { topic }) }, 'Open topic')];
  return section(`Partitions of ${topic}`, links, toolbar(stateChoice(query)), table({
    rows, total: link.partitions.total, query, key: (p) => p.partition, empty: 'No partition is in this state.',
    columns: [
      { title: 'Partition', sort: 'partition', cell: (p) => p.partition },
      { title: 'State', sort: 'state', cell: (p) => [stateTag(p), p.problem && h('div.quiet', {}, name(p.problem))] },
      { title: 'Leader', minor: true, cell: (p) => (p.leader === null ? absent('none') : h('a', { href: href('broker', { broker: p.leader }) }, `broker ${p.leader}`)) },
      { title: 'End', number: true, cell: (p) => (p.stop_offset === null ? maybe(p.end_offset, count) : `stopped at ${count(p.stop_offset)}`) },
      { title: 'Source’s end', number: true, minor: true, cell: (p) => p.stop_offset === null && maybe(p.source_end_offset, count) },
      ...lagColumns(),
    ],
  }));
}
