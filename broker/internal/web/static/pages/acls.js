import { createButton, deleteButton, hostOf, resourceOf } from '../access/acls.js';
import { APIError, get, orError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { definePage, hrefWith } from '../lib/router.js';
import { canChange, may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { name, notice, tag } from '../lib/widgets.js';

const howToTurnOn = () => h('div.panel.advice', {},
  h('h2', {}, 'ACLs are off on this cluster'),
  h('p', {}, 'Every client that can connect may do everything. ACLs need a listener on which clients log in, and in a cluster of several brokers also ',
    h('code', {}, 'cluster.secret.file'), '. With those in place, give every broker these settings, with your own user, and restart them one at a time:'),
  h('pre', {}, 'authorizer.class.name=standard\nsuper.users=User:admin'),
  h('p', {}, 'From then on a client may do only what an ACL allows. To keep clients working while you add ACLs, also set ',
    h('code', {}, 'allow.everyone.if.no.acl.found=true'), '.'));

/** @param {Schema<'AccessACL'>} acl */
const permissionOf = ({ permission }) => tag(permission === 'deny' ? 'bad' : 'good', permission);

export default definePage({
  section: 'acls',
  title: () => 'ACLs',
  async load(query, signal) {
    const acls = await orError(get('/acls', { ...listParams(query), principal: query.get('principal') ?? '', topic: query.get('topic')?.trim() }, signal));
    if (acls instanceof APIError && acls.status !== 409) throw acls;
    return acls instanceof APIError ? null : acls;
  },
  actions: (acls, query) => acls && may('alter') && [createButton('deny', query.get('principal') ?? ''), createButton('allow', query.get('principal') ?? '')],
  render(acls, query) {
    if (!acls) return howToTurnOn();
    const principal = query.get('principal');
    return [
      principal && notice('info', ['These ACLs name ', name(principal), '.'], [
        'Those for everyone or for a group may apply too. ', h('a', { href: hrefWith({ principal: '', skip: '' }) }, 'Show all'),
      ]),
      toolbar(filterBox(query, 'Filter principals and names'), filterBox(query, 'Applying to the topic', 'topic')),
      table({
        rows: acls.items, total: acls.total, query, key: (acl) => JSON.stringify(acl),
        empty: principal || query.get('topic') ? 'There is no such ACL.' : 'There are no ACLs yet. Allow each application what it needs; super users need none.',
        columns: [
          { title: 'Principal', sort: 'principal', cell: (acl) => h('a.principal', { href: hrefWith({ principal: acl.principal, skip: '' }) }, name(acl.principal)) },
          { title: 'Operation', sort: 'operation', cell: (acl) => [
            permissionOf(acl), ' ', acl.operation, h('span.resource.below.narrow', {}, resourceOf(acl), acl.host !== '*' && [' from ', hostOf(acl)]),
          ] },
          { title: 'Resource', sort: 'name', minor: true, cell: (acl) => h('span.resource', {}, resourceOf(acl)) },
          { title: 'From', sort: 'host', minor: true, cell: hostOf },
          may('alter') && canChange() && { title: '', cell: (acl) => h('div.actions', {}, deleteButton(acl)) },
        ],
      }),
    ];
  },
});
