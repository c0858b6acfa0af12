import { decommission, remove, whileDraining } from '../cluster/actions.js';
import { answers, brokerRole, brokerState, leaderCount, trafficCharts } from '../cluster/broker.js';
import { partitionTable, stateChoice, stateParam } from '../cluster/list.js';
import { stateCounts } from '../cluster/partition.js';
import { APIError, get, orError, sentenceOf } from '../lib/api.js';
import { wholeNumber } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may, mayOpen } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, facts, maybe, name, notice, section, tabs, tag, warnings } from '../lib/widgets.js';

/** @typedef {Schema<'BrokerDetails'>} Broker */

/** @param {URLSearchParams} query */
const viewOf = (query) => query.get('view') ?? '';

export default definePage({
  section: 'overview',
  title: (query) => `Broker ${query.get('broker') ?? ''}`,
  async load(query, signal) {
    const id = wholeNumber(query.get('broker') ?? '', 'broker');
    if (id === undefined) throw new APIError(400, 'the address names no broker; the overview lists them');
    const [view, list] = [viewOf(query), listParams(query)];
    const [broker, traffic, partitions, settings] = await Promise.all([
      get('/brokers/{broker}', { broker: id }, signal),
      view === '' && orError(get('/brokers/{broker}/traffic', { broker: id }, signal)),
      view === 'partitions' && get('/partitions', { ...list, broker: id, state: stateParam(query) }, signal),
      view === 'settings' && may('describe-configs') && orError(get('/brokers/{broker}/settings', { ...list, sort: list.sort || 'source', broker: id }, signal)),
    ]);
    return { broker, traffic, partitions, settings };
  },
  actions: ({ broker: { id, state, draining } }) => [draining ? whileDraining(id) : state !== 'fenced' && decommission(id), state === 'fenced' && remove(id)],
  render: ({ broker, traffic, partitions, settings }, query) => [
    notices(broker),
    facts([
      ['State', brokerState(broker)],
      ['Role', brokerRole(broker)],
      ['Rack', broker.rack ? name(broker.rack) : absent('none')],
      ['Version', name(broker.build)],
      ['Replicas', h('a', { href: href('partitions', { broker: broker.id }) }, count(broker.replica_count))],
      ['Leaders', leaderCount(broker)],
      ['Stored', maybe(broker.bytes, bytes)],
    ]),
    tabs([
      { label: 'Summary', view: '', usable: true },
      { label: 'Partitions', view: 'partitions', usable: mayOpen('partitions') },
      { label: 'Settings', view: 'settings', usable: may('describe-configs') },
    ].filter(({ usable }) => usable).map(({ label, view }) => ({ label, href: href('broker', { broker: broker.id, view }), current: view === viewOf(query) }))),
    traffic && [answers(broker) && trafficCharts(traffic), logDirs(broker), listeners(broker)],
    partitions && [
      toolbar(filterBox(query, 'Filter by topic'), stateChoice(query), partitions.total > 0 && stateCounts(partitions.counts, { broker: broker.id })),
      partitionTable(partitions, query, 'It has no replica that you may see.'),
    ],
    settings && settingList(settings, query),
  ],
});

/** @param {Broker} broker */
function notices({ id, state, draining, obstacle, replica_count: replicas, warnings: problems }) {
  return h('div', {},
    warnings(problems),
    state === 'fenced' && notice('bad', `Broker ${id} is down.`, 'Start it, or an empty machine with its ID. If it is gone for good, remove it.'),
    draining && notice(obstacle ? 'warning' : 'info', obstacle ? `It cannot be emptied: ${obstacle}.` : 'It is being decommissioned.',
      h('a', { href: href('moves') }, `${counted(replicas, 'replica is', 'replicas are')} left.`)));
}

/** @type {Record<string, import('../lib/widgets.js').Tone>} */
const dirTones = { online: 'good', failed: 'bad', missing: 'bad', full: 'bad', slow: 'warning', unknown: '' };

/** @param {Schema<'ClusterLogDir'>} dir */
function diskUse({ total_bytes: total, usable_bytes: free }) {
  if (total === null || free === null) return absent('unknown');
  return h('span.use', {}, h('progress', { max: total, value: total - free, class: free < total / 10 ? 'bad' : '' }), ' ', h('span', {}, `${bytes(free)} free of ${bytes(total)}`));
}

/** @param {Broker} broker */
const logDirs = ({ log_dirs: dirs }) => section('Log directories', null, table({
  rows: dirs, key: ({ path }) => path, empty: 'The broker has not reported its directories.',
  columns: [
    { title: 'Path', cell: ({ path }) => name(path) },
    { title: 'State', cell: ({ state, reason }) => [tag(dirTones[state], state), reason && h('div.quiet', {}, sentenceOf(reason))] },
    { title: 'Replicas', number: true, minor: true, cell: (dir) => maybe(dir.replica_count, count) },
    { title: 'Stored', number: true, minor: true, cell: (dir) => maybe(dir.bytes, bytes) },
    { title: 'Disk', cell: diskUse },
  ],
}));

/** @param {Broker} broker */
const listeners = (broker) => section('Listeners', null, table({
  rows: broker.listeners, key: (listener) => listener.name, empty: 'It has no listener.',
  columns: [{ title: 'Name', cell: (listener) => name(listener.name) }, { title: 'Advertised address', cell: ({ address }) => name(address) }],
}));

/** @type {Record<string, string>} */
const sources = { broker: 'set on this broker', cluster: 'set for the cluster', static: 'set at start' };

/**
 * @param {ReplyOf<'/brokers/{broker}/settings', 'get'> | APIError} settings
 * @param {URLSearchParams} query
 */
function settingList(settings, query) {
  if (settings instanceof APIError) return h('p.empty', {}, sentenceOf(settings));
  return [
    toolbar(filterBox(query, 'Filter by name')),
    table({
      rows: settings.items, total: settings.total, query, key: (setting) => setting.name, empty: 'It has no settings.',
      columns: [
        { title: 'Name', sort: 'name', cell: (setting) => h('span', { title: setting.description }, name(setting.name)) },
        { title: 'Value', cell: ({ human, value, secret }) => (human ? h('span', { title: value }, name(human)) : absent(secret ? 'secret' : 'none')) },
        { title: 'Source', sort: 'source', minor: true, cell: ({ source }) => (sources[source] ? tag('info', sources[source]) : h('span.quiet', {}, source)) },
      ],
    }),
  ];
}
