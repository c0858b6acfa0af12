import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { definePage, href } from '../lib/router.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { name, warnings } from '../lib/widgets.js';

export default definePage({
  section: 'metadata',
  title: () => 'Metadata',
  load: (query, signal) => get('/metadata', { ...listParams(query), path: query.get('path') ?? '' }, signal),
  // A group that the user may not describe would add a denial to the audit trail each time.
  refresh: (node) => (node.path.startsWith('/consumers/') ? 0 : 5000),
  render({ path, text, children }, query) {
    const steps = path.split('/').filter(Boolean);
    const hasChildren = children.total > 0 || query.has('filter');
    return [
      h('nav.path', { 'aria-label': 'Path' }, h('a', { href: href('metadata') }, 'root'),
        steps.map((step, i) => [' / ', h('a', { href: href('metadata', { path: `/${steps.slice(0, i + 1).join('/')}` }) }, name(step))])),
      warnings(children.warnings),
      text && h('pre.panel.node', {}, text),
      (children.total > 1 || query.has('filter')) && toolbar(filterBox(query, 'Filter by name')),
      (hasChildren || !text) && table({
        rows: children.items, total: children.total, query, key: (child) => child.name,
        empty: children.warnings.length ? 'Nothing was found in what could be read.' : 'Nothing is here.',
        columns: [
          { title: 'Name', sort: 'name', cell: (child) => h('a', { href: href('metadata', { path: child.path }) }, name(child.name)) },
          children.items.some((child) => child.preview) && { title: 'Data', minor: true, cell: (child) => h('pre.quiet', {}, child.preview) },
        ],
      }),
    ];
  },
});
