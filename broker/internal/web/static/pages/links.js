import { get } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, counted } from '../lib/format.js';
import { definePage, href } from '../lib/router.js';
import { may } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { name, tag } from '../lib/widgets.js';
import { lagColumns, stateTag } from '../links/parts.js';
import { createLink } from '../links/settings.js';

export default definePage({
  section: 'links',
  title: () => 'Links',
  load: (query, signal) => get('/links', listParams(query), signal),
  actions: () => may('alter') && actionButton('Create link', createLink, 'primary'),
  render: ({ items, total }, query) => [
    (total > 1 || query.has('filter')) && toolbar(filterBox(query, 'Filter by name')),
    table({
      rows: items, total, query, key: (link) => link.name,
      empty: 'No links. A link mirrors another Kafka or Ikada cluster here with every offset kept, to move from it or to stand by for it.',
      columns: [
        { title: 'Link', sort: 'name', cell: (link) => h('a', { href: href('link', { link: link.name }) }, name(link.name)) },
        {
          title: 'State', sort: 'state',
          cell: (link) => [stateTag(link), ' ', link.problem_count > 0 && h('a', { href: href('link', { link: link.name }) }, tag('bad', counted(link.problem_count, 'problem')))],
        },
        { title: 'Source', minor: true, cell: (link) => name(link.source.join(', ')) },
        { title: 'Topics', sort: 'mirror_count', number: true, minor: true, cell: (link) => count(link.mirror_count) },
        ...lagColumns(),
      ],
    }),
  ],
});
