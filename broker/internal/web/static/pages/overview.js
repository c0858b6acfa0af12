import { electPreferred, rebalance } from '../cluster/actions.js';
import { answers, brokerRole, brokerState, leaderCount, trafficCharts } from '../cluster/broker.js';
import { states } from '../cluster/partition.js';
import { get, orError, sentenceOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { mayOpen } from '../lib/state.js';
import { table } from '../lib/table.js';
import { absent, figures, maybe, name, section } from '../lib/widgets.js';

/** @typedef {Schema<'ClusterStatus'>} Cluster */
/** @typedef {Schema<'ClusterBroker'>} Broker */

export default definePage({
  section: 'overview',
  title: () => 'Overview',
  async load(_query, signal) {
    const [cluster, health, traffic] = await Promise.all([
      get('/cluster', {}, signal), get('/cluster/health', {}, signal), orError(get('/cluster/traffic', {}, signal)),
    ]);
    return { cluster, health, traffic };
  },
  render: ({ cluster, health, traffic }, query) => [
    verdict(cluster, health),
    h('div.counts', {}, counts(cluster)),
    trafficCharts(traffic),
    section('Brokers', cluster.controller !== null && [cluster.not_preferred > 0 && electPreferred({}), cluster.brokers.length > 1 && rebalance()],
      brokerTable(cluster, query)),
    h('p.footnote', {}, `Cluster ${cluster.cluster_id}, level ${cluster.level}`, cluster.not_preferred > 0 && [' · ',
      h('a', { href: href('partitions', { state: 'not-preferred' }) }, `${counted(cluster.not_preferred, 'partition')} without the preferred leader`)],
    ' · Only ', h('code', {}, 'ikada cluster health'), ' can try the advertised addresses from where your clients are.'),
  ],
});

/**
 * Shows a sentence of the broker's, with the commands that it quotes as code.
 * @param {string} text
 */
const prose = (text) => sentenceOf(text).split(/'(ikada [^']*)'/).map((part, i) => (i % 2 ? h('code', {}, part) : part));

/**
 * @param {Cluster} cluster
 * @param {ReplyOf<'/cluster/health', 'get'>} health
 */
function verdict(cluster, { healthy, problems, warnings: addresses }) {
  // The two answers are of slightly different times, and either may be the one to show a fault.
  const faulty = cluster.last_known || cluster.under_replicated > 0 || cluster.offline > 0 || !cluster.brokers.every(answers);
  if (healthy && !faulty) {
    const brokers = cluster.brokers.length === 1 ? 'The broker answers' : `All ${cluster.brokers.length} brokers answer`;
    if (addresses.length) {
      return h('div.verdict.warning', { key: 'verdict', role: 'alert' },
        h('h2', {}, 'Check the advertised addresses'), ' ', h('p', {}, `${brokers} on the cluster port, and every partition is in sync.`),
        h('ul', {}, addresses.map((address) => h('li', { key: address }, h('span', {}, prose(address))))));
    }
    return h('div.verdict.good', { key: 'verdict' }, h('h2', {}, 'Healthy'), ' ', h('p', {}, `${brokers}, and every partition is in sync.`));
  }
  const grave = cluster.last_known || cluster.offline > 0 || cluster.under_min_isr > 0;
  return h('div.verdict', { key: 'verdict', class: grave ? 'bad' : 'warning', role: 'alert' },
    h('h2', {}, 'Not healthy'), ' ',
    h('p', {}, problems.length ? counted(problems.length, 'problem') : sentenceOf(cluster.warnings[0] ?? 'a broker or a replica has just failed')),
    problems.length > 0 && h('ul', {}, problems.map(({ what, advice, partition_state: state }) => h('li', { key: what },
      h('strong', {}, state ? h('a', { href: href('partitions', { state }) }, prose(what)) : prose(what)), ' ', h('span', {}, prose(advice))))));
}

/** @param {Cluster} cluster */
function counts(cluster) {
  /**
   * @param {string} label
   * @param {string} state
   * @param {number} partitions
   */
  const trouble = (label, state, partitions) => ({
    label, href: href('partitions', { state }), tone: partitions ? states[state].tone : undefined,
    value: cluster.last_known ? absent('unknown') : count(partitions), note: cluster.last_known && `last known: ${count(partitions)}`,
  });
  const stored = cluster.brokers.reduce((sum, broker) => sum + (broker.bytes ?? 0), 0);
  const complete = cluster.brokers.every(answers);
  return figures([
    { label: 'Topics', value: count(cluster.topic_count), href: mayOpen('topics') ? href('topics', { internal: 'true' }) : undefined },
    { label: 'Partitions', value: count(cluster.partition_count), href: href('partitions') },
    { label: 'Stored', value: complete ? bytes(stored) : absent('unknown'), note: !complete && `at least ${bytes(stored)}` },
    cluster.leader_not_answering > 0 &&
      { label: 'Leader silent', value: count(cluster.leader_not_answering), tone: 'bad', href: href('partitions', { state: 'leader-not-answering' }) },
    trouble('Offline', 'offline', cluster.offline),
    trouble('Below min. ISR', 'under-min-isr', cluster.under_min_isr),
    trouble('Under-replicated', 'under-replicated', cluster.under_replicated),
    { label: 'Reassigning', value: count(cluster.reassigning), tone: cluster.reassigning ? 'info' : '', href: href('moves') },
  ]);
}

/**
 * @param {Broker[]} brokers
 * @param {string} sort
 */
function sorted(brokers, sort) {
  const [field, sign] = sort.startsWith('-') ? [sort.slice(1), -1] : [sort, 1];
  /** @param {Broker} broker */
  const valueOf = (broker) => Reflect.get(broker, field) ?? -1;
  return brokers.toSorted((a, b) => sign * (Number(valueOf(a) > valueOf(b)) - Number(valueOf(a) < valueOf(b))));
}

/**
 * @param {Cluster} cluster
 * @param {URLSearchParams} query
 */
function brokerTable({ brokers }, query) {
  const most = Math.max(1, ...brokers.map((broker) => broker.bytes ?? 0));
  return table({
    rows: sorted(brokers, query.get('sort') ?? ''), query, key: ({ id }) => id, empty: 'No broker has registered.',
    columns: [
      { title: 'Broker', sort: 'id', cell: ({ id }) => h('a.whole', { href: href('broker', { broker: id }) }, `Broker ${id}`) },
      { title: 'State', sort: 'state', cell: brokerState },
      { title: 'Role', minor: true, cell: brokerRole },
      { title: 'Address', minor: true, cell: ({ address }) => name(address) },
      brokers.some(({ rack }) => rack) && { title: 'Rack', sort: 'rack', minor: true, cell: ({ rack }) => name(rack) },
      { title: 'Version', sort: 'build', minor: true, cell: ({ build }) => name(build) },
      { title: 'Replicas', sort: 'replica_count', number: true, minor: true, cell: ({ id, replica_count: replicas }) => h('a', { href: href('partitions', { broker: id }) }, count(replicas)) },
      { title: 'Leaders', sort: 'leader_count', number: true, cell: leaderCount },
      { title: 'Stored', sort: 'bytes', number: true, cell: (broker) => maybe(broker.bytes, (size) => [bytes(size), h('progress.share.minor', { max: most, value: size, 'aria-hidden': 'true' })]) },
    ],
  });
}
