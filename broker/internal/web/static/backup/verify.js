// Reading the backup back, and repairing what that finds.
import { send } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { shortTable } from '../lib/findings.js';
import { bytes, count, counted, time } from '../lib/format.js';
import { redraw } from '../lib/router.js';
import { follow } from '../lib/task.js';
import { absent, button, name, notice, section, tag } from '../lib/widgets.js';

/** @type {(import('../lib/task.js').Task<Schema<'BackupPart'>> & {repaired?: number}) | undefined} */
let task;

function forget() {
  if (task) task.state = 'stopped';
  task = undefined;
  redraw();
}

/**
 * Adds the next part to the total.
 * @param {Schema<'BackupPart'>} total
 */
async function verifyMore(total) {
  const part = await send('post', '/backup/verify', {}, { cursor: total.cursor });
  return {
    partition_count: total.partition_count + part.partition_count, segment_count: total.segment_count + part.segment_count,
    bytes: total.bytes + part.bytes, faults: total.faults.concat(part.faults), cursor: part.cursor,
  };
}

/** @type {import('../lib/dialog.js').Action<void>} */
export const verifyBackup = {
  title: 'Verify the backup', submit: 'Start',
  text: 'One broker downloads every object that a restore may need, and checks every batch. The store may charge for that. Closing this tab ends it.',
  async run() {
    const first = await verifyMore({ partition_count: 0, segment_count: 0, bytes: 0, faults: [] });
    forget();
    task = follow(first, (total) => !total.cursor, verifyMore);
    return '';
  },
};

/** @param {NonNullable<typeof task>} finished */
const repairButton = (finished) => actionButton('Repair', {
  title: 'Repair the backup', submit: 'Repair',
  text: 'The brokers upload these partitions again, and check them. That cannot bring back records that are only in the store. It goes on if you close this tab.',
  async run() {
    const { faults, repaired } = await send('post', '/backup/repair', {}, { faults: finished.result.faults });
    [finished.result.faults, finished.repaired] = [faults, repaired.length];
    return `Repaired ${counted(repaired.length, 'fault')}, and left ${count(faults.length)}.`;
  },
}, 'primary');

export function showVerification() {
  if (!task) return false;
  const { state, repaired, result: { partition_count: partitions, segment_count: segments, bytes: size, faults } } = task;
  const covered = `${counted(partitions, 'partition')}, with ${bytes(size)} in ${counted(segments, 'segment')}`;
  return section(`Verification of ${time(task.startedAt)} UTC`, [state === 'done' && faults.length > 0 && repairButton(task), button(state === 'running' ? 'Stop' : 'Dismiss', forget)],
    state === 'running' && h('p.panel.progress', {}, h('progress'), `Checked ${covered}`),
    state === 'failed' && notice('bad', 'The backup has not been checked to its end.', task.error),
    state === 'done' && !faults.length && notice('good', 'The backup is sound.', repaired ? `Repaired ${counted(repaired, 'fault')}.` : `Checked ${covered}.`),
    faults.length > 0 && [
      notice('bad', `The backup has ${counted(faults.length, 'fault')}.`, repaired !== undefined && 'No broker has those records any more.'),
      shortTable({
        rows: faults, key: (fault) => `${fault.topic_id} ${fault.partition} ${fault.from} ${fault.cause}`, empty: '',
        columns: [
          { title: 'Partition', cell: (fault) => (fault.topic_id ? [name(`${fault.topic}-${fault.partition}`), ' ', fault.deleted && tag('', 'deleted or set aside')] : absent('the snapshot')) },
          { title: 'Offsets', number: true, minor: true, cell: (fault) => fault.topic_id && `${count(fault.from)} to ${count(fault.to - 1)}` },
          { title: 'Cause', cell: (fault) => name(fault.cause) },
        ],
      }),
    ]);
}
