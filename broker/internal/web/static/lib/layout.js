// The frame around every page: the menu, the title, and the notices that say when the page cannot be trusted.
import { account } from './account.js';
import { APIError, broker, sentenceOf } from './api.js';
import { h } from './dom.js';
import { clock } from './format.js';
import { mayOpen, state } from './state.js';
import { iconAddress, name, notice } from './widgets.js';

/** The menu's entries by heading, each a page and its label. */
const menu = {
  '': [['overview', 'Overview']],
  Data: [['topics', 'Topics'], ['groups', 'Groups']],
  Cluster: [['partitions', 'Partitions'], ['moves', 'Reassignments'], ['links', 'Links'], ['backup', 'Backup'], ['metadata', 'Metadata']],
  Security: [['users', 'Users'], ['acls', 'ACLs'], ['quotas', 'Quotas'], ['audit', 'Audit']],
};

export function layout() {
  const { shown, session, busy, announcement } = state;
  const framed = shown ? Boolean(shown.page.section) : Boolean(session);
  return [
    busy && h('div.loading', { role: 'progressbar', 'aria-label': 'Loading' }),
    framed && sidebar(),
    h('main', { key: shown?.name, class: framed ? 'framed' : 'bare', 'aria-busy': String(busy) }, content()),
    h('div.announcement', { role: 'status' }, announcement && h('p', {}, announcement)),
  ];
}

function sidebar() {
  const { shown, session } = state;
  const usable = Object.entries(menu).map(([heading, entries]) => ({ heading, entries: entries.filter(([page]) => mayOpen(page)) }));
  return h('aside', {},
    h('a.brand', { href: './' }, h('img', { src: iconAddress, alt: '' }), 'Ikada'),
    h('nav', { 'aria-label': 'Pages' }, usable.map(({ heading, entries }) => entries.length > 0 && [
      heading && h('span.heading', { key: heading }, heading),
      entries.map(([page, label]) =>
        h('a', { key: page, href: page === 'overview' ? './' : `./${page}`, 'aria-current': shown?.page.section === page && 'page' }, label)),
    ])),
    session && account(session));
}

function content() {
  const { shown, error } = state;
  if (!shown) return error !== undefined && notice('bad', sentenceOf(error));
  const { page, query, data, loadedAt } = shown;
  const loaded = data !== undefined;
  const forbidden = error instanceof APIError && error.status === 403;
  return [
    h('header', {}, h('h1', {}, name(page.title(query))), loaded && h('div.actions', {}, page.actions?.(data, query))),
    h('div.notices', {},
      error !== undefined && notice(forbidden ? 'warning' : 'bad', sentenceOf(error), loaded && `This page shows the state at ${clock(loadedAt)}.`),
      broker.stale && page.section && notice('warning', 'This page may be out of date.', broker.stale)),
    loaded && h('div', { key: 'page', class: error === undefined && !broker.stale ? 'page' : 'page stale' }, page.render(data, query)),
  ];
}
