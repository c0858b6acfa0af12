// The router loads the page that the address names, shows it, and keeps it up to date.
import { APIError, get } from './api.js';
import { patch } from './dom.js';
import { layout } from './layout.js';
import { mayOpen, state } from './state.js';
import { visible } from './text.js';

const refreshInterval = 5000;

/** A refresh that has had no answer for this long marks the page as out of date. */
const overdueAfter = 6000;

let loading = new AbortController();
let timer = 0;

/**
 * Gives a page's script its types.
 * @template Data
 * @param {Page<Data>} page
 */
export const definePage = (page) => page;

/**
 * Returns the address of a page. Empty params are left out.
 * @param {string} page
 * @param {Record<string, string | number | null | undefined>} [params]
 */
export function href(page, params = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value !== null && value !== undefined && value !== '') query.set(name, String(value));
  }
  return `./${page}${query.size ? `?${query}` : ''}`;
}

const pageName = () => location.pathname.slice(location.pathname.lastIndexOf('/') + 1);

/**
 * Returns the address of this page with other values in its query.
 * @param {Record<string, string | number | null | undefined>} changes
 */
export const hrefWith = (changes) => href(pageName(), { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });

/**
 * Goes to an address. With replace, the back button skips the present one.
 * @param {string} address
 */
export function navigate(address, replace = false) {
  history[replace ? 'replaceState' : 'pushState'](null, '', address);
  return load(false);
}

/**
 * Changes this page's query, as a filter does. If the page then fails to load, it keeps its old content, so
 * that the mistake can be corrected. With remember, the back button returns to the old query.
 * @param {Record<string, string | number | null | undefined>} changes
 */
export function setQuery(changes, remember = false) {
  history[remember ? 'pushState' : 'replaceState'](null, '', hrefWith(changes));
  return load(true);
}

/** Loads this page's data again. */
export const reload = () => load(true);

/** Shows the page again, after a change to its data. */
export function redraw() {
  document.title = visible(`${state.shown?.page.title(state.shown.query) ?? 'Console'} · Ikada`);
  patch(/** @type {Element} */ (document.getElementById('console')), layout());
}

/**
 * @param {boolean} samePage keeps the content that is shown if the load fails.
 * @param {boolean} [background] is set for a refresh that the user did not ask for.
 * @returns {Promise<void>}
 */
async function load(samePage, background = false) {
  loading.abort();
  clearTimeout(timer);
  const { signal } = (loading = new AbortController());
  const name = pageName() || 'overview';
  const query = new URLSearchParams(location.search);
  const kept = samePage && state.shown?.name === name && state.shown.data !== undefined ? state.shown : undefined;
  state.busy = !background;
  redraw();
  if (kept) timer = setTimeout(markOverdue, overdueAfter);

  /** @type {Page<unknown> | undefined} */
  let page;
  let delay = refreshInterval;
  try {
    // The first session is fetched while the page's script loads.
    const firstSession = state.session || name === 'login' ? undefined : get('/session', {}, signal);
    firstSession?.catch(() => {}); // It is awaited below, unless the script cannot be loaded.
    page = /** @type {Page<unknown>} */ ((await import(`../pages/${name}.js`)).default);
    const previous = kept?.query.toString() === query.toString() ? kept.data : undefined;
    // A page asks only for what the user may see, so the first one waits for the session.
    const isFirst = firstSession !== undefined;
    if (isFirst) state.session = await firstSession;
    if (signal.aborted) return;
    if (name === 'overview' && !mayOpen(name)) {
      if (!isFirst) state.session = await get('/session', {}, signal);
      if (!state.session?.parts.length) throw new APIError(403, 'you have no permission for any part of this cluster; ask an administrator for an ACL');
      if (!mayOpen(name)) return navigate(href(state.session.parts[0]), true);
    }
    const [session, data] = await Promise.allSettled([
      !page.section || isFirst || (background && !state.session?.read_only) ? state.session : get('/session', {}, signal),
      page.load(query, signal, previous),
    ]);
    if (signal.aborted) return;
    if (session.status === 'rejected') throw session.reason;
    state.session = session.value;
    if (data.status === 'rejected') throw data.reason;
    if (state.shown?.name !== name) scrollTo(0, 0);
    state.shown = { name, page, query, data: data.value, loadedAt: Date.now() };
    state.error = undefined;
    delay = page.refresh?.(data.value, query) ?? delay;
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof APIError && error.status === 401 && page?.section) return askForLogin();
    state.error = page ? error : new APIError(0, 'the page cannot be loaded, because the broker does not answer; reload it once the broker is back');
    // What has been deleted, or may no longer be seen, must not stay on the page with its buttons.
    const isGone = error instanceof APIError && (error.status === 403 || error.status === 404) && kept?.query.toString() === query.toString();
    state.shown = (isGone ? undefined : kept) ?? (page && { name, page, query, data: undefined, loadedAt: 0 });
    // Asking again would only repeat a refusal, and fill the audit trail with it.
    if (error instanceof APIError && (error.status === 400 || error.status === 403 || error.status === 422)) delay = 0;
  }
  clearTimeout(timer);
  state.busy = false;
  if (delay) timer = setTimeout(refresh, delay);
  redraw();
  // On a phone the menu is wider than the screen.
  if (!samePage) document.querySelector('aside [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}

function markOverdue() {
  state.error = new APIError(0, 'the broker is slow to answer');
  redraw();
}

/** A tab that nobody sees asks the cluster for nothing. */
function refresh() {
  if (!document.hidden) return load(true, true);
  const { signal } = loading;
  document.addEventListener('visibilitychange', () => load(true), { once: true, signal });
}

/**
 * Goes to the login page, which comes back to the present address.
 * @returns {Promise<void>}
 */
export function askForLogin() {
  document.querySelector('dialog')?.close();
  state.session = state.shown = state.error = undefined;
  return navigate(href('login', { next: pageName() + location.search }), true);
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest('a') : null;
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (!link.getAttribute('href')?.startsWith('./') || link.hasAttribute('download')) return;
  event.preventDefault();
  navigate(link.href);
}

export function start() {
  document.addEventListener('click', followLink);
  addEventListener('popstate', () => load(false));
  load(false);
}
