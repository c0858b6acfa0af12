import { APIError, get, send, sentenceOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { definePage, hrefWith, navigate, redraw } from '../lib/router.js';
import { state } from '../lib/state.js';
import { iconAddress, notice, tabs } from '../lib/widgets.js';

/** @typedef {{passwords: boolean, tokens: boolean, ended: string, problem: string, working: boolean}} Form */

/**
 * Goes to the page that sent the user here. Anyone can write that into a link, so only a page's name and a query count.
 * @param {URLSearchParams} query
 */
function goOn(query) {
  const next = query.get('next') ?? '';
  return navigate(`./${/^(?!login)[a-z-]*(\?.*)?$/.test(next) ? next : ''}`, true);
}

/**
 * @param {Form} form
 * @param {URLSearchParams} query
 * @param {HTMLFormElement} element
 */
async function logIn(form, query, element) {
  if (form.working) return;
  // The fields are read only now, because a password manager may fill them without an event.
  const given = Object.fromEntries([...new FormData(element)].map(([field, value]) => [field, String(value)]));
  [form.working, form.problem] = [true, ''];
  redraw();
  try {
    await send('post', '/session', {}, given);
    state.session = await get('/session', {}).catch((error) => {
      if (!(error instanceof APIError && error.status === 401)) throw error;
      throw new APIError(401, 'the login was right, but its session did not come back; allow cookies for this site, '
        + 'and behind a load balancer finalize any upgrade of the cluster');
    });
    await goOn(query);
  } catch (error) {
    [form.working, form.problem] = [false, sentenceOf(error)];
    redraw();
    const secret = element.querySelector('[type=password], textarea');
    if (secret instanceof HTMLInputElement || secret instanceof HTMLTextAreaElement) {
      secret.focus();
      secret.select();
    }
  }
}

const exact = { required: true, spellcheck: 'false', autocapitalize: 'off' };

const passwordFields = () => [
  h('label', { key: 'user' }, h('span', {}, 'User'), h('input', { ...exact, name: 'user', autocomplete: 'username', autofocus: true })),
  h('label', { key: 'password' }, h('span', {}, 'Password'), h('input', { ...exact, name: 'password', type: 'password', autocomplete: 'current-password' })),
];

const tokenField = () => h('label', { key: 'token' }, h('span', {}, 'Token'),
  h('textarea', { ...exact, name: 'token', rows: 5, autocomplete: 'off', autofocus: true }),
  h('small', {}, 'Paste an access token from your identity provider. The session ends when it expires.'));

/**
 * Says why the user is here.
 * @param {Form} form
 * @param {URLSearchParams} query
 */
function reason(form, query) {
  if (form.problem) return notice('bad', form.problem);
  if (form.ended) return notice('info', form.ended);
  if (query.get('out') === 'partly') {
    return notice('warning', 'You are logged out.', 'Not every broker has confirmed that. The others keep telling them.');
  }
  return query.has('out') && notice('good', 'You are logged out.');
}

export default definePage({
  title: () => 'Log in',

  /** @returns {Promise<Form | null>} */
  async load(query, signal) {
    try {
      await get('/session', {}, signal);
    } catch (error) {
      if (!(error instanceof APIError && error.status === 401)) throw error;
      return {
        passwords: /\bForm\b/.test(error.challenges) || !/\bBearer\b/.test(error.challenges),
        tokens: /\bBearer\b/.test(error.challenges),
        ended: error.message.startsWith('your session') ? sentenceOf(error) : '',
        problem: '',
        working: false,
      };
    }
    goOn(query);
    return null;
  },

  refresh: () => 0,

  render(form, query) {
    if (!form) return null;
    const byToken = form.tokens && (!form.passwords || query.get('with') === 'token');
    return [
      h('form.panel.login', { 'aria-busy': String(form.working), onsubmit: (event) => { event.preventDefault(); logIn(form, query, event.target); } },
        form.passwords && form.tokens && tabs([
          { label: 'Password', href: hrefWith({ with: null }), current: !byToken },
          { label: 'Token', href: hrefWith({ with: 'token' }), current: byToken },
        ]),
        reason(form, query),
        byToken ? tokenField() : passwordFields(),
        h('button.primary', { disabled: form.working }, form.working ? 'Logging in…' : 'Log in')),
      h('p.login-site', {}, h('img', { src: iconAddress, alt: '' }), `Ikada at ${location.host}`),
    ];
  },
});
