import { get, send } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { definePage } from '../lib/router.js';
import { canChange, may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { absent, name } from '../lib/widgets.js';

/** @typedef {Schema<'DescribedQuota'>} Quota */
/** @typedef {Record<string, string>} Values */

const limits = /** @type {const} */ ([
  { name: 'produce', label: 'Produce', field: 'produce_bytes_per_second', help: 'Bytes per second, such as 10 MB/s.' },
  { name: 'fetch', label: 'Fetch', field: 'fetch_bytes_per_second', help: 'Bytes per second.' },
  { name: 'request', label: 'Request time', field: 'request_percentage', help: 'The time spent on requests, where 100% is one core.' },
  { name: 'mutations', label: 'Mutations', field: 'mutations_per_second', help: 'Partitions created or deleted per second.' },
  { name: 'connections', label: 'Connections', field: 'connections_per_second', help: 'New connections per second.' },
]);

/** @param {Quota} quota */
const entityOf = ({ user, default_user, client_id, default_client_id, ip, default_ip }) =>
  // The prefix keeps a name that itself begins with User: or Group: as it is.
  ({ user: user === null ? '' : `User:${user}`, default_user, client_id: client_id ?? '', default_client_id, ip: ip ?? '', default_ip });

/** @param {Quota} quota */
function whose(quota) {
  /** @type {[string, string | null, boolean][]} */
  const parts = [['user', quota.user, quota.default_user], ['client ID', quota.client_id, quota.default_client_id], ['address', quota.ip, quota.default_ip]];
  return parts.filter(([, text, isDefault]) => text !== null || isDefault)
    .map(([kind, text], i) => [i > 0 && ' with ', text === null ? `each other ${kind}` : [`${kind} `, h('strong', {}, name(text))]]);
}

/**
 * @param {(values: Values) => boolean} isAddress
 * @param {Quota['human']} present
 */
const limitFields = (isAddress, present) => limits.map(({ name: key, label, help }) =>
  ({ name: key, label, help, value: present[key], placeholder: 'No limit', when: (/** @type {Values} */ values) => isAddress(values) === (key === 'connections') }));

/**
 * Returns the limits that differ from the present ones. One that has been cleared is removed.
 * @param {Values} values
 * @param {Quota['human']} present
 */
const changedLimits = (values, present) =>
  Object.fromEntries(limits.filter(({ name: key }) => values[key].trim() !== (present[key] ?? '')).map(({ name: key }) => [key, values[key].trim() || 'none']));

const createButton = () => actionButton('Set quota', {
  title: 'Set a quota',
  submit: 'Set',
  text: 'A quota applies on each broker, and at once, even to open connections.',
  fields: [
    { name: 'kind', label: 'For', options: [['user', 'A user'], ['client', 'A client ID'], ['user client', "One user's client ID"], ['ip', 'An address']] },
    { name: 'user', label: 'User', placeholder: 'Each user that has no quota of its own', when: ({ kind }) => kind.includes('user') },
    { name: 'client_id', label: 'Client ID', placeholder: 'Each client ID that has no quota of its own', when: ({ kind }) => kind.includes('client') },
    { name: 'ip', label: 'IP address', placeholder: 'Each address that has no quota of its own', when: ({ kind }) => kind === 'ip' },
    ...limitFields(({ kind }) => kind === 'ip', {}),
  ],
  async run(values) {
    const [user, client, ip] = [values.user.trim(), values.client_id.trim(), values.ip.trim()];
    await send('patch', '/quotas', {}, {
      user, default_user: values.kind.includes('user') && !user,
      client_id: client, default_client_id: values.kind.includes('client') && !client,
      ip, default_ip: values.kind === 'ip' && !ip,
      ...changedLimits(values, {}),
    });
    return 'Set the quota.';
  },
}, 'primary');

/** @param {Quota} quota */
const editButton = (quota) => actionButton('Edit', {
  title: 'Change a quota',
  submit: 'Apply',
  text: ['For ', whose(quota), ', on each broker.'],
  fields: limitFields(() => quota.ip !== null || quota.default_ip, quota.human),
  async run(values) {
    const changed = changedLimits(values, quota.human);
    if (!Object.keys(changed).length) return 'Nothing was changed.';
    await send('patch', '/quotas', {}, { ...entityOf(quota), ...changed });
    return 'Changed the quota.';
  },
});

/** @param {Quota} quota */
const deleteButton = (quota) => actionButton('Delete', {
  title: 'Delete a quota',
  submit: 'Delete quota',
  danger: true,
  text: ['This removes the limits of ', whose(quota), ` (${summary(quota).join(', ')}). A more general quota then applies, if there is one.`],
  async run() {
    await send('delete', '/quotas', entityOf(quota));
    return 'Deleted the quota.';
  },
});

/** @param {Quota} quota */
const summary = ({ human }) => limits.filter(({ name: key }) => human[key]).map(({ name: key, label }) => `${label.toLowerCase()} ${human[key]}`);

export default definePage({
  section: 'quotas',
  title: () => 'Quotas',
  load: (query, signal) => get('/quotas', listParams(query), signal),
  actions: () => may('alter-configs') && createButton(),
  render: (quotas, query) => [
    toolbar(filterBox(query, 'Filter quotas')),
    table({
      rows: quotas.items, total: quotas.total, query, key: (quota) => JSON.stringify(entityOf(quota)),
      empty: 'There are no quotas. Set one to keep a single client from taking a whole broker.',
      columns: [
        { title: 'For', sort: 'name', cell: (quota) => [whose(quota), summary(quota).map((line) => h('small.quiet.below.narrow', {}, line))] },
        ...limits.map(({ name: key, label, field }) => ({
          title: label, sort: field, number: true, minor: true,
          cell: (/** @type {Quota} */ quota) => quota.human[key]
            ? h('span', { title: field.includes('bytes') && `${count(quota[field])} bytes per second` }, quota.human[key])
            : absent('–', 'This quota sets no such limit.'),
        })),
        may('alter-configs') && canChange() && { title: '', cell: (quota) => h('div.actions', {}, editButton(quota), deleteButton(quota)) },
      ],
    }),
  ],
});
