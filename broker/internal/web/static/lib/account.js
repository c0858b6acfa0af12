// The corner of the frame that says who is logged in, and lets them log out.
import { send, sentenceOf } from './api.js';
import { announce } from './dialog.js';
import { h } from './dom.js';
import { href, redraw } from './router.js';
import { state } from './state.js';
import { button, name } from './widgets.js';

/** @param {Schema<'Session'>} session */
export function account(session) {
  return h('div.account', {},
    session.read_only !== null && h('span.tag', { title: sentenceOf(session.read_only) }, 'read-only'),
    h('span', {}, session.user !== null && [name(session.user), ' on '], `broker ${session.broker}`),
    // A login that a proxy adds to each request cannot be ended here.
    session.expires !== undefined && button('Log out', logOut));
}

async function logOut() {
  try {
    const { warnings } = await send('delete', '/session', {});
    state.session = state.shown = undefined;
    redraw();
    // A new document keeps nothing of what this user has seen.
    location.replace(href('login', { out: warnings.length ? 'partly' : 'yes' }));
  } catch (error) {
    announce(`You are still logged in. ${sentenceOf(error)}`);
  }
}
