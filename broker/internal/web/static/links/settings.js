// The dialogs that create a link and change it.
import { APIError, send } from '../lib/api.js';
import { words } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { sentences, shortTable } from '../lib/findings.js';
import { bytes, count, counted } from '../lib/format.js';
import { href, navigate } from '../lib/router.js';
import { maybe, name } from '../lib/widgets.js';

/** @typedef {import('../lib/dialog.js').Values} Values */
/** @typedef {import('../lib/dialog.js').Field} Field */

/** @param {number} throttle */
export const throttleText = (throttle) => (throttle ? `${bytes(throttle)}/s for each broker` : 'none');

/**
 * @param {string} source
 * @returns {Field}
 */
const sourceField = (source) => ({
  name: 'source', label: 'Source', value: source, required: true, placeholder: 'kafka1:9092, kafka2:9092',
  help: 'Some of its brokers, as this cluster’s brokers reach them.',
});

/**
 * @param {{topics: string, groups: string}} link
 * @returns {Field[]}
 */
const choiceFields = ({ topics, groups }) => [
  { name: 'topics', label: 'Topics', value: topics, placeholder: 'all', help: 'A regular expression for whole names, such as orders.* or orders|payments.' },
  { name: 'groups', label: 'Groups whose offsets are copied', value: groups, placeholder: 'all' },
];

/**
 * @param {[string, string][]} firstOptions come before the security protocols.
 * @returns {Field[]}
 */
function securityFields(firstOptions) {
  /** @param {Values} values */
  const tls = (values) => values.protocol.endsWith('SSL');
  /** @param {Values} values */
  const login = (values) => values.protocol.startsWith('SASL');
  /** @param {Values} values */
  const certified = (values) => tls(values) && values.certified === 'on';
  return [
    {
      name: 'protocol', label: 'Security',
      options: [...firstOptions, ['PLAINTEXT', 'None'], ['SSL', 'TLS'], ['SASL_SSL', 'TLS and a password'], ['SASL_PLAINTEXT', 'A password, without TLS']],
    },
    { name: 'mechanism', label: 'Mechanism', when: login, options: ['SCRAM-SHA-512', 'SCRAM-SHA-256', 'PLAIN'].map((mechanism) => [mechanism, mechanism]) },
    { name: 'user', label: 'User at the source', when: login, required: true },
    { name: 'password', label: 'Password', type: 'password', when: login, required: true, help: 'It is stored encrypted, and never shown again.' },
    { name: 'ca_certificates', label: 'CA certificates', type: 'textarea', when: tls, placeholder: '-----BEGIN CERTIFICATE-----', help: 'Leave it empty for a public authority.' },
    { name: 'skip_host_check', label: 'Accept a trusted certificate for any host', type: 'checkbox', when: tls },
    { name: 'certified', label: 'Use a client certificate', type: 'checkbox', when: tls },
    { name: 'certificate', label: 'Client certificate', type: 'textarea', when: certified, required: true, placeholder: '-----BEGIN CERTIFICATE-----' },
    { name: 'key', label: 'Private key', type: 'textarea', when: certified, required: true, help: 'As PEM. It is stored encrypted, and never shown again.' },
    { name: 'key_password', label: 'The key’s password, if it has one', type: 'password', when: certified },
  ];
}

/**
 * @param {Values} values
 * @returns {Schema<'LinksCredentials'>}
 */
function credentialsOf({ protocol, mechanism, user, password, ca_certificates, skip_host_check, certificate, key, key_password }) {
  return {
    tls: protocol.endsWith('SSL'), mechanism: /** @type {Schema<'LinksCredentials'>['mechanism']} */ (mechanism || undefined), user, password,
    ca_certificates: ca_certificates.trim(), skip_host_check: Boolean(skip_host_check), certificate, key, key_password,
  };
}

/** @param {Values} values */
const newLink = (values) => ({
  name: values.name.trim(), source: words(values.source), credentials: credentialsOf(values), topics: values.topics.trim(), groups: values.groups.trim(),
  throttle: values.throttle.trim() || undefined, skip_acls: Boolean(values.skip_acls), skip_quotas: Boolean(values.skip_quotas),
});

/** @param {Schema<'LinksPlan'>} plan */
function showPlan({ topics, group_count: groups, acl_count: acls, quota_count: quotas, left_out }) {
  const size = topics.every((topic) => topic.bytes !== null) ? `${bytes(topics.reduce((sum, topic) => sum + Number(topic.bytes), 0))} for each replica` : 'an unknown size';
  return [
    h('p', {}, `The link will copy ${counted(topics.length, 'topic')} of ${size}, the offsets of up to ${counted(groups, 'group')}, ${counted(acls, 'ACL')} and ${counted(quotas, 'quota')}.`),
    shortTable({
      rows: topics, key: (topic) => topic.topic, empty: 'No topic can be mirrored at present.',
      columns: [
        { title: 'Topic', cell: (topic) => name(topic.topic) },
        { title: 'Partitions', number: true, minor: true, cell: (topic) => count(topic.partition_count) },
        { title: 'Records', number: true, cell: (topic) => maybe(topic.records, count) },
        { title: 'Size', number: true, cell: (topic) => maybe(topic.bytes, bytes) },
      ],
    }),
    h('h3', {}, 'Left out'), sentences(left_out),
  ];
}

/** @type {import('../lib/dialog.js').Action<Schema<'LinksPlan'>>} */
export const createLink = {
  title: 'Create a link', submit: 'Start to mirror',
  text: 'This cluster gets read-only copies of the source’s topics, with every offset kept. The source is any Kafka from 2.1 on, or Ikada.',
  fields: [
    { name: 'name', label: 'Name', required: true },
    sourceField(''), ...securityFields([]), ...choiceFields({ topics: '', groups: '' }),
    { name: 'throttle', label: 'Throttle', placeholder: 'none', help: 'What each broker may fetch per second, such as 50 MB.' },
    { name: 'skip_acls', label: 'Skip ACLs', type: 'checkbox' },
    { name: 'skip_quotas', label: 'Skip quotas', type: 'checkbox' },
  ],
  preview: (values) => send('post', '/links/preview', {}, newLink(values)),
  showPreview: showPlan,
  async run(values) {
    const link = newLink(values);
    await send('post', '/links', {}, link);
    await navigate(href('link', { link: link.name }));
    return `Created link ${link.name}.`;
  },
};

/**
 * @param {Pick<Schema<'LinkWithTopics'>, 'name' | 'source' | 'topics' | 'groups' | 'throttle'>} link
 * @returns {import('../lib/dialog.js').Action<void>}
 */
export const alterLink = (link) => ({
  title: `Change link ${link.name}`, submit: 'Save',
  text: 'A new address or login is tried first, and must lead to the same cluster. A new address needs any password or key again. ' +
    'A topic that is no longer chosen stays a mirror.',
  fields: [
    sourceField(link.source.join(', ')), ...securityFields([['', 'Keep as it is']]), ...choiceFields(link),
    { name: 'throttle', label: 'Throttle', placeholder: 'keep as it is', help: `It is ${throttleText(link.throttle)}. Give a rate such as 50 MB, or none.` },
  ],
  async run(values) {
    const [source, topics, groups] = [words(values.source), values.topics.trim(), values.groups.trim()];
    const change = {
      source: String(source) === String(link.source) ? undefined : source, credentials: values.protocol ? credentialsOf(values) : undefined,
      topics: topics === link.topics ? undefined : topics, groups: groups === link.groups ? undefined : groups, throttle: values.throttle.trim() || undefined,
    };
    if (Object.values(change).every((value) => value === undefined)) throw new APIError(400, 'nothing has been changed');
    await send('patch', '/links/{link}', { link: link.name }, change);
    return `Changed link ${link.name}.`;
  },
});
