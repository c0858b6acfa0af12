// How every page draws a partition's state and its replicas.
import { h } from '../lib/dom.js';
import { bytes, count } from '../lib/format.js';
import { href } from '../lib/router.js';
import { may } from '../lib/state.js';
import { tag } from '../lib/widgets.js';

/** @typedef {import('../lib/widgets.js').Tone} Tone */
/** @typedef {{broker: number, role: string, adding: boolean, removing: boolean, bytes: number | null}} Replica */
/** @typedef {Record<'offline' | 'unknown' | 'under_min_isr' | 'under_replicated' | 'reassigning' | 'not_preferred', number>} Counts */

/**
 * The states, the most serious first.
 * @type {Record<string, {label: string, tone: Tone, meaning: string}>}
 */
export const states = {
  offline: { label: 'offline', tone: 'bad', meaning: 'It has no leader, so it cannot be read or written.' },
  unknown: { label: 'unknown', tone: 'warning', meaning: 'One of its brokers does not answer, or there is no controller to record a failure.' },
  'under-min-isr': { label: 'below minimum ISR', tone: 'bad', meaning: 'Too few replicas are in sync, so it refuses writes with acks=all.' },
  'under-replicated': { label: 'under-replicated', tone: 'warning', meaning: 'A replica is out of sync.' },
  reassigning: { label: 'reassigning', tone: 'info', meaning: 'It is moving to other brokers, and can be used meanwhile.' },
  'not-preferred': { label: 'leader not preferred', tone: '', meaning: 'It is healthy, but another replica than its first leads it.' },
  healthy: { label: 'healthy', tone: 'good', meaning: 'Every replica is in sync.' },
};

/** @type {Record<string, {words: string, tone: Tone}>} */
const roles = {
  leader: { words: 'leader', tone: 'good' },
  'in-sync': { words: 'in sync', tone: '' },
  'out-of-sync': { words: 'out of sync', tone: 'warning' },
  adding: { words: 'being added', tone: 'info' },
  down: { words: 'down', tone: 'bad' },
  'not-answering': { words: 'not answering', tone: 'bad' },
};

/** @param {string} state */
const stateTag = (state) => h('span', { key: state, title: states[state].meaning }, tag(states[state].tone, states[state].label));

/**
 * Shows a partition's most serious state, and what that does not imply.
 * @param {{state: string, conditions: string[], leader: number | null, replicas: Replica[]}} partition
 */
export function partitionState({ state, conditions, leader, replicas }) {
  const silentLeader = replicas.some(({ broker, role }) => broker === leader && role === 'not-answering');
  const lastKnown = state === 'unknown' && conditions.find((other) => other.startsWith('under-'));
  return h('span.tags', {},
    silentLeader ? h('span', { key: 'silent', title: 'It cannot be read or written until another replica leads it.' }, tag('bad', 'leader not answering')) : stateTag(state),
    lastKnown && [' ', tag('', `last known: ${states[lastKnown].label}`)],
    state !== 'reassigning' && conditions.includes('reassigning') && [' ', stateTag('reassigning')]);
}

/**
 * Shows the brokers of a partition's replicas, the preferred leader first. Only one that is in sync goes without a word.
 * @param {{replicas: Replica[]}} partition
 */
export function replicaList({ replicas }) {
  return h('span.tags', {}, replicas.map(({ broker, role, adding, removing, bytes: size }) => {
    const change = (removing && 'being removed') || (adding && role !== 'adding' && 'being added');
    const words = [role !== 'in-sync' && roles[role].words, change].filter(Boolean).join(', ');
    const title = `Broker ${broker}: ${roles[role].words}, ${size === null ? 'size unknown' : bytes(size)}`;
    const address = may('describe') && href('broker', { broker });
    return [h(`${address ? 'a' : 'span'}.tag.replica`, { key: broker, class: roles[role].tone, href: address, title }, h('b', {}, broker), words && ` ${words}`), ' '];
  }));
}

/**
 * Shows how several partitions are, with a link from each count to the partitions concerned.
 * @param {Counts} counts
 * @param {{topic?: string, broker?: number}} [scope]
 */
export function stateCounts(counts, scope = {}) {
  /** @type {[string, number][]} */
  const all = [
    ['offline', counts.offline],
    ['unknown', counts.unknown],
    ['under-min-isr', counts.under_min_isr],
    // This is left out if it says nothing more than the worse faults.
    ['under-replicated', counts.under_replicated === counts.offline + counts.under_min_isr ? 0 : counts.under_replicated],
    ['reassigning', counts.reassigning],
  ];
  const links = all.filter(([, partitions]) => partitions > 0).map(([state, partitions]) => [
    h('a.tag', { key: state, class: states[state].tone, href: href('partitions', { state, ...scope }), title: states[state].meaning }, `${count(partitions)} ${states[state].label}`), ' ',
  ]);
  return h('span.tags', {}, links.length ? links : stateTag('healthy'));
}
