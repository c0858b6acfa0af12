// The changes to leaders, replicas and brokers. Each function returns a button, unless the user may not make the change.
import { APIError, get, send, withWarnings } from '../lib/api.js';
import { actionButton, words } from '../lib/dialog.js';
import { shortTable } from '../lib/findings.js';
import { bytes, counted } from '../lib/format.js';
import { href, navigate } from '../lib/router.js';
import { may, state } from '../lib/state.js';
import { facts, name, notice, warnings } from '../lib/widgets.js';
import { replicaList } from './partition.js';
import { brokerIDs, showPlan, throttleField } from './plan.js';

/** @typedef {Schema<'PartitionsPartition'>} Partition */
/** @typedef {{topic?: string, broker?: number, filter?: string}} Scope */
/** @typedef {{all: true} | {partitions: {topic: string, partition: number}[]}} Choice */

/** @type {typeof actionButton} */
const alterButton = (label, action, kind) => may('alter') && actionButton(label, action, kind);

/** @param {{topic: string, partition: number}[]} all */
export const choiceOf = (all) => ({ partitions: all.map(({ topic, partition }) => ({ topic, partition })) });

/**
 * @param {string} done
 * @param {string[]} problems
 */
const outcome = (done, problems) => withWarnings(done, problems.slice(0, 2));

/**
 * @param {Partition[]} partitions
 * @param {string} nothing
 */
const showPartitions = (partitions, nothing) => shortTable({
  rows: partitions, key: ({ topic, partition }) => `${topic} ${partition}`, empty: nothing,
  columns: [
    { title: 'Topic', cell: ({ topic }) => name(topic) },
    { title: 'Partition', number: true, cell: ({ partition }) => partition },
    { title: 'Replicas', cell: replicaList },
  ],
});

/**
 * @param {Partition[]} partitions
 * @param {boolean} unclean
 */
async function elect(partitions, unclean) {
  const result = await send('post', '/elections', {}, { ...choiceOf(partitions), unclean });
  return outcome(`${counted(result.elections.length, 'partition has', 'partitions have')} a new leader.`, result.warnings);
}

/** @param {Scope} scope */
export const electPreferred = (scope) => alterButton('Elect preferred leaders', {
  title: 'Elect preferred leaders', submit: 'Elect',
  text: 'The first replica of each of these partitions becomes its leader. Nothing is lost.',
  preview: async () => (await get('/partitions', { ...scope, state: 'not-preferred' })).items.filter(({ replicas }) => replicas[0].role === 'in-sync'),
  showPreview: (partitions) => showPartitions(partitions, 'There is none to elect. Each preferred replica already leads, is down, or has yet to catch up.'),
  allows: (partitions) => partitions.length > 0,
  run: (_, partitions) => elect(partitions, false),
});

/** @param {Scope} scope */
export const electUnclean = (scope) => alterButton('Unclean election', {
  title: 'Hold an unclean election', submit: 'Elect and accept the loss', confirm: 'unclean',
  text: 'In each of these offline partitions, the running replica with the longest log becomes the leader. Acknowledged records that only a missing ' +
    'replica has are lost for good, even if it comes back. If you can start the missing brokers, do that instead.',
  preview: async () => (await get('/partitions', { ...scope, state: 'offline' })).items,
  showPreview: (partitions) => showPartitions(partitions, 'No partition is offline.'),
  allows: (partitions) => partitions.length > 0,
  run: (_, partitions) => elect(partitions, true),
});

/** @param {number} partitions */
function started(partitions) {
  return `${counted(partitions, 'reassignment has', 'reassignments have')} started.`;
}

export const rebalance = () => alterButton('Rebalance', {
  title: 'Rebalance the cluster', submit: 'Start',
  text: 'This evens out replicas, leaders and bytes across brokers and racks. Partitions can be used while they move.',
  fields: [throttleField],
  preview: () => send('post', '/rebalance/preview', {}),
  showPreview: (plan) => showPlan(plan, 'The cluster is balanced, or will be by the reassignments in progress.'),
  allows: ({ moves }) => moves.length > 0,
  run: async ({ throttle }, { moves }) => {
    await send('post', '/reassignments', {}, { moves, throttle });
    await navigate(href('moves'));
    return started(moves.length);
  },
});

/** @param {string} text */
function parseBrokers(text) {
  const ids = words(text);
  if (!ids.length || ids.some((id) => !/^\d{1,10}$/.test(id))) throw new APIError(400, `the replicas must be broker IDs, such as 1, 2, 3, and not "${text.trim()}"`);
  const brokers = ids.map(Number);
  if (new Set(brokers).size < brokers.length) throw new APIError(400, 'a broker can have only one replica of a partition');
  return brokers;
}

/** @param {Partition} moved */
export function reassign({ topic, partition, replicas, bytes: size }) {
  const from = replicas.filter(({ removing }) => !removing).map(({ broker }) => broker);
  return alterButton('Move', {
    title: `Move partition ${partition} of ${topic}`, submit: 'Move',
    fields: [{ name: 'replicas', label: 'Replicas', value: brokerIDs(from), required: true, help: 'The IDs of the brokers. The first will lead.' }, throttleField],
    preview: async (values) => parseBrokers(values.replicas),
    showPreview: (to) => {
      const [added, removed] = [to.filter((id) => !from.includes(id)), from.filter((id) => !to.includes(id))];
      if (String(to) === String(from)) return notice('', 'These are already its replicas.');
      return [
        facts([['Added', brokerIDs(added) || 'none'], ['Removed', brokerIDs(removed) || 'none'], ['Leader', to[0]], ['To copy', bytes(size === null ? null : size * added.length)]]),
        to.length < from.length && notice('warning', `It will have only ${counted(to.length, 'replica')}, and so survive fewer failures.`),
      ];
    },
    allows: (to) => String(to) !== String(from),
    run: async ({ throttle }, to) => {
      await send('post', '/reassignments', {}, { moves: [{ topic, partition, from, to }], throttle });
      return started(1);
    },
  });
}

/**
 * @param {string} label
 * @param {string} what names the reassignments.
 * @param {Choice} choice
 */
export const cancelMoves = (label, what, choice) => alterButton(label, {
  title: `Cancel ${what}`, submit: 'Go back to the original replicas', danger: true,
  text: 'What has been copied so far is deleted. No record is lost, and reassignments that are complete are not undone.',
  run: async () => {
    const result = await send('post', '/reassignments/cancel', {}, choice);
    return outcome(`${counted(result.moves.length, 'reassignment was', 'reassignments were')} cancelled.`, result.warnings);
  },
});

/**
 * @param {string} label
 * @param {string} what names the reassignments.
 * @param {Choice} choice
 */
export const changeThrottle = (label, what, choice) => alterButton(label, {
  title: `Change the throttle of ${what}`, submit: 'Change', fields: [throttleField],
  run: async ({ throttle }) => {
    const { moves } = await send('patch', '/reassignments', {}, { ...choice, throttle });
    return `${counted(moves.length, 'reassignment has', 'reassignments have')} the new throttle.`;
  },
});

/** @param {number} broker */
export const decommission = (broker) => alterButton('Decommission', {
  title: `Decommission broker ${broker}`, submit: 'Decommission', confirm: `broker ${broker}`,
  text: 'Its replicas and its vote move to other brokers. It then leaves the cluster for good, and its process exits. You can cancel until then.',
  fields: [throttleField],
  preview: () => send('post', '/brokers/{broker}/decommission/preview', { broker }),
  showPreview: (plan) => [
    warnings(plan.warnings),
    broker === state.session?.broker && notice('warning', 'This broker serves the console that you are using.', "Afterwards, open another broker's."),
    showPlan(plan, 'No replica has to move.'),
  ],
  run: async ({ throttle }) => {
    await send('put', '/brokers/{broker}/decommission', { broker }, { throttle });
    await navigate(href('moves'));
    return `Broker ${broker} is being decommissioned.`;
  },
});

/** @param {number} broker */
export const whileDraining = (broker) => [
  alterButton('Throttle the drain', {
    title: `Change the throttle for draining broker ${broker}`, submit: 'Change', fields: [throttleField],
    run: async ({ throttle }) => {
      // The same request would begin a decommission anew, if somebody has cancelled this one.
      if (!(await get('/brokers/{broker}', { broker })).draining) throw new APIError(409, `broker ${broker} is no longer being decommissioned`);
      await send('put', '/brokers/{broker}/decommission', { broker }, { throttle });
      return `Broker ${broker} is drained with the new throttle.`;
    },
  }),
  alterButton('Cancel the decommission', {
    title: `Cancel the decommission of broker ${broker}`, submit: 'Keep the broker',
    text: 'Replicas that have already moved do not move back; a rebalance evens them out.',
    run: async () => {
      await send('delete', '/brokers/{broker}/decommission', { broker });
      return `Broker ${broker} stays in the cluster.`;
    },
  }),
];

/** @param {number} broker */
export const remove = (broker) => alterButton('Remove', {
  title: `Remove broker ${broker}`, submit: 'Remove', confirm: `broker ${broker}`,
  text: 'Do this only if it will not be back: it can never rejoin with its data. Its partitions are copied from their other replicas to other brokers.',
  fields: [
    throttleField,
    { name: 'accept_loss', type: 'checkbox', label: 'Accept the loss of records', help: 'Without this, the removal is refused if the broker may hold records that no other has.' },
  ],
  run: async (values) => {
    const { moves } = await send('delete', '/brokers/{broker}', { broker, throttle: values.throttle, accept_loss: values.accept_loss === 'on' });
    await navigate(href('moves'));
    return `Broker ${broker} is removed. It had replicas of ${counted(moves.length, 'partition')}.`;
  },
});
