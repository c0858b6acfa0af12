import { APIError, get, send, withWarnings } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { time } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { canChange, may, state } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { name, notice, tag } from '../lib/widgets.js';

/** @type {import('../lib/dialog.js').Field[]} */
const passwordFields = [
  { name: 'password', label: 'Password', type: 'password', required: true },
  { name: 'again', label: 'Password again', type: 'password', required: true },
];

/** @param {Record<string, string>} values */
function passwordOf({ password, again }) {
  if (password !== again) throw new APIError(400, 'the two passwords differ');
  return password;
}

/** @param {string} user */
const isSelf = (user) => state.session?.user === user;

const createButton = () => actionButton('Create user', {
  title: 'Create a user',
  submit: 'Create',
  text: 'The password works with SCRAM and with PLAIN. If ACLs are on, the user also needs some.',
  fields: [{ name: 'name', label: 'Name', required: true }, ...passwordFields],
  async run(values) {
    const user = await send('post', '/users', {}, { name: values.name.trim(), password: passwordOf(values) });
    return withWarnings(`Created user ${user.name}.`, user.warnings);
  },
}, 'primary');

/** @param {string} user */
const passwordButton = (user) => actionButton('Password', {
  title: `Change the password of ${user}`,
  submit: 'Change password',
  danger: true,
  text: [
    isSelf(user) && notice('warning', 'This is your own user.', 'You will have to log in again with the new password.'),
    'Connections that logged in with the old password are closed once it is no longer valid.',
  ],
  fields: [...passwordFields, { name: 'keep_old', label: 'Keep the old password for', placeholder: 'No time', help: 'Such as 24 h, so that clients can change over.' }],
  run: async (values) => withWarnings(`Changed the password of ${user}.`,
    (await send('put', '/users/{user}/password', { user }, { password: passwordOf(values), keep_old: values.keep_old.trim() })).warnings),
}, '');

/** @param {string} user */
const deleteButton = (user) => actionButton('Delete', {
  title: `Delete user ${user}`,
  submit: 'Delete user',
  confirm: user,
  text: [
    isSelf(user) && notice('bad', 'This is your own user.', 'You will be logged out, and only another administrator can let you back in.'),
    "The user's connections are closed within 5 seconds. The ACLs and quotas stay, and apply to any new user of this name.",
  ],
  run: async () => withWarnings(`Deleted user ${user}.`, (await send('delete', '/users/{user}', { user })).warnings),
});

export default definePage({
  section: 'users',
  title: () => 'Users',
  load: (query, signal) => get('/users', listParams(query), signal),
  actions: () => may('alter') && createButton(),
  render: (users, query) => [
    toolbar(filterBox(query, 'Filter users')),
    table({
      rows: users.items, total: users.total, query, key: (user) => user.name,
      empty: 'No user has a password. Create one for each application that logs in through a SASL listener.',
      columns: [
        { title: 'User', sort: 'name', cell: (user) => [
          name(user.name), isSelf(user.name) && [' ', tag('info', 'you')],
          user.old_password_until && h('small.quiet.below', {}, `The old password works until ${time(user.old_password_until)} UTC.`),
        ] },
        { title: 'Mechanisms', minor: true, cell: (user) => user.mechanisms.join(', ') },
        { title: 'Rights', cell: (user) => h('a', { href: href('acls', { principal: `User:${user.name}` }) }, 'ACLs') },
        may('alter') && canChange() && { title: '', cell: (user) => h('div.actions.stacked', {}, passwordButton(user.name), deleteButton(user.name)) },
      ],
    }),
  ],
});
