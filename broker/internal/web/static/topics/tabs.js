import { href } from '../lib/router.js';
import { tabs } from '../lib/widgets.js';

/**
 * Shows the links between a topic's pages.
 * @param {string} topic
 * @param {'partitions' | 'records' | 'groups' | 'settings'} current
 */
export function topicTabs(topic, current) {
  return tabs([
    { label: 'Partitions', href: href('topic', { topic }), current: current === 'partitions' },
    { label: 'Records', href: href('messages', { topic }), current: current === 'records' },
    { label: 'Groups', href: href('groups', { topic }), current: current === 'groups' },
    { label: 'Settings', href: href('topic-settings', { topic }), current: current === 'settings' },
  ]);
}
