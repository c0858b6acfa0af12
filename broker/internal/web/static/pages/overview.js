import { get } from '../lib/api.js';
import { definePage } from '../lib/router.js';
import { facts } from '../lib/widgets.js';

export default definePage({
  section: 'overview',
  title: () => 'Overview',
  load: (_query, signal) => get('/session', {}, signal),
  render: (session) => facts([['Cluster', session.cluster_id]]),
});
