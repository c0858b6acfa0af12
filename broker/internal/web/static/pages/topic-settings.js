import { APIError, get, orError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { definePage } from '../lib/router.js';
import { canChange } from '../lib/state.js';
import { filterBox, listParams, table, toolbar } from '../lib/table.js';
import { tag, warnings } from '../lib/widgets.js';
import { editButton, resetButton, setSeveralButton, settingName, settingValue } from '../topics/settings.js';
import { topicTabs } from '../topics/tabs.js';
import { topicOf } from '../topics/topic.js';

/** @type {Record<string, string>} */
const sources = { topic: 'this topic', broker: 'this broker', cluster: 'the cluster', static: "broker's configuration" };

/** These are changed most often, and so come first among those of one source. */
const common = ['cleanup.policy', 'retention.ms', 'retention.bytes', 'min.insync.replicas', 'max.message.bytes', 'compression.type'];

/** @param {Schema<'SettingsTopicSetting'>} setting */
const rank = ({ name, source }) => (source === 'topic' ? 0 : 100) + (common.includes(name) ? common.indexOf(name) : common.length);

export default definePage({
  section: 'topics',
  title: (query) => query.get('topic') || 'Topic',
  // A user who may not read the settings keeps the tabs to the topic's other pages.
  async load(query, signal) {
    const settings = await orError(get('/topics/{topic}/settings', { ...listParams(query), topic: topicOf(query) }, signal));
    if (settings instanceof APIError && settings.status !== 403) throw settings;
    return settings;
  },
  refresh: (settings) => (settings instanceof APIError ? 0 : 5000),
  actions: (settings, query) => !(settings instanceof APIError) && settings.may_change && setSeveralButton(topicOf(query)),
  render(settings, query) {
    const topic = topicOf(query);
    if (settings instanceof APIError) return [topicTabs(topic, 'settings'), warnings([settings])];
    return [
      topicTabs(topic, 'settings'),
      toolbar(filterBox(query, 'Filter settings')),
      h('div.settings', {}, table({
        rows: query.get('sort') ? settings.items : settings.items.toSorted((a, b) => rank(a) - rank(b)),
        total: settings.total, query, key: (setting) => setting.name, empty: 'The topic has no settings.',
        columns: [
          { title: 'Setting', sort: 'name', cell: (setting) => [settingName(setting.name), h('small.minor', {}, setting.description)] },
          { title: 'Value', cell: ({ human, value, source }) => h('div', { class: source === 'topic' && 'own' }, settingValue({ human, exact: value })) },
          { title: 'Set by', sort: 'source', minor: true, cell: ({ source, default: inherited }) => [
            source === 'default' ? h('span.quiet', {}, 'default') : tag(source === 'topic' ? 'info' : '', sources[source]),
            source === 'topic' && inherited && h('small', {}, `default: ${inherited.human || 'empty'}`),
          ] },
          settings.may_change && canChange() && { title: '', cell: (setting) =>
            h('div.actions', {}, setting.source === 'topic' && resetButton(topic, setting), editButton(topic, setting)) },
        ],
      })),
    ];
  },
});
