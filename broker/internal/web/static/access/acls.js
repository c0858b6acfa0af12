// The dialogs that create and delete ACLs.
import { send, unlessEmpty } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { counted } from '../lib/format.js';
import { state } from '../lib/state.js';
import { absent, facts, name, notice } from '../lib/widgets.js';

/** @typedef {Schema<'AccessACL'>} ACL */
/** @typedef {Record<string, string>} Values */

const operations = ['read', 'write', 'describe', 'create', 'delete', 'alter', 'describe-configs', 'alter-configs', 'cluster-action', 'idempotent-write', 'all'];

/** @param {ACL} acl */
export function resourceOf({ resource_type: type, pattern_type: pattern, name: text }) {
  if (type === 'cluster') return 'the cluster';
  const kind = type === 'transactional-id' ? 'transactional ID' : type;
  if (pattern === 'prefixed') return [`${kind}s that begin with `, name(text)];
  return text === '*' ? `every ${kind}` : [`${kind} `, name(text)];
}

/** @param {ACL} acl */
export const hostOf = ({ host }) => (host === '*' ? absent('any') : name(host));

/**
 * Splits what was typed at commas. It is for topics and addresses, which cannot contain one.
 * @param {string} text
 */
const several = (text) => text.split(',').map((part) => part.trim()).filter(Boolean);

/** @param {string} text */
const atMostOne = (text) => (text.trim() ? [text.trim()] : []);

/**
 * Returns the operations and the resources that a role needs. Each operation implies describe.
 * @param {Values} values
 */
function grantOf({ role, topics, group, transactional_id: transactionalID, operation, resource_type: type, resource }) {
  if (role === 'consumer') return { operations: ['read'], topics: several(topics), groups: atMostOne(group) };
  if (role === 'producer') return { operations: ['write'], topics: several(topics), transactional_ids: atMostOne(transactionalID) };
  return { operations: [operation], [type]: type === 'cluster' || (type === 'topics' ? several(resource) : atMostOne(resource)) };
}

/**
 * @param {'allow' | 'deny'} permission
 * @param {string} principal is offered in the dialog.
 */
export const createButton = (permission, principal) => actionButton(permission === 'allow' ? 'Allow' : 'Deny', {
  title: permission === 'allow' ? 'Allow operations' : 'Deny operations',
  submit: permission === 'allow' ? 'Allow' : 'Deny',
  danger: permission === 'deny',
  text: permission === 'deny' && 'An ACL that denies prevails over all that allow, and applies at once. It can lock you out too, unless you are a super user.',
  fields: [
    { name: 'principal', label: 'Principal', value: principal, required: true, help: "A user's name, Group:NAME for a group in tokens, or * for everyone." },
    { name: 'role', label: 'To', options: [['consumer', 'Consume from topics'], ['producer', 'Produce to topics'], ['custom', 'Perform another operation']] },
    { name: 'topics', label: 'Topics', required: true, help: 'Names with commas between them, or * for all.', when: ({ role }) => role !== 'custom' },
    { name: 'group', label: 'Group', help: 'A consumer that joins a group or commits offsets needs this too.', when: ({ role }) => role === 'consumer' },
    { name: 'transactional_id', label: 'Transactional ID', help: 'Only for a producer that uses transactions.', when: ({ role }) => role === 'producer' },
    { name: 'operation', label: 'Operation', options: operations.map((operation) => [operation, operation]), when: ({ role }) => role === 'custom' },
    {
      name: 'resource_type', label: 'On', when: ({ role }) => role === 'custom',
      options: [['topics', 'Topics'], ['groups', 'A group'], ['transactional_ids', 'A transactional ID'], ['cluster', 'The cluster']],
    },
    { name: 'resource', label: 'Name', required: true, help: 'Or * for all.', when: (values) => values.role === 'custom' && values.resource_type !== 'cluster' },
    { name: 'prefixed', label: 'Take the names as prefixes', type: 'checkbox', when: (values) => values.role !== 'custom' || values.resource_type !== 'cluster' },
    { name: 'hosts', label: 'From', placeholder: 'Any address', help: 'IP addresses or networks, with commas between them.' },
  ],
  async run(values) {
    const { total } = await send('post', '/acls', {}, {
      permission, principals: [values.principal.trim()], hosts: unlessEmpty(several(values.hosts)), prefixed: values.prefixed === 'on', ...grantOf(values),
    });
    return `Created ${counted(total, 'ACL')}.`;
  },
}, permission === 'allow' ? 'primary' : '');

/** @param {ACL} acl */
export const deleteButton = (acl) => actionButton('Delete', {
  title: 'Delete this ACL',
  submit: 'Delete ACL',
  danger: true,
  text: [
    acl.permission === 'deny' && notice('warning', 'This ACL denies, so deleting it widens access.'),
    acl.permission === 'allow' && ['User:*', `User:${state.session?.user ?? 'ANONYMOUS'}`].includes(acl.principal) &&
      notice('warning', 'This ACL applies to you.', 'You may lose the right that it gives.'),
    facts([['Principal', name(acl.principal)], ['Permission', acl.permission], ['Operation', acl.operation], ['Resource', resourceOf(acl)], ['From', hostOf(acl)]]),
  ],
  async run() {
    await send('delete', '/acls', acl);
    return 'Deleted the ACL.';
  },
});
