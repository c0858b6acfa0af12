// Saves records as the JSON lines that `ikada produce --input json` reads.
import { get, sentenceOf } from '../lib/api.js';
import { announce } from '../lib/dialog.js';
import { saveFile } from '../lib/files.js';
import { bytes, counted } from '../lib/format.js';

/** The file is put together in the browser's memory. */
const mostBytes = 256 << 20;

const parallelRequests = 4;

/**
 * Fetches the rest of each record that is cut. It saves nothing unless every record is whole.
 * @param {import('./reading.js').TopicRecord[]} records are oldest first, so that writing them back keeps their order.
 * @param {string} fileName
 */
export async function download(records, fileName) {
  const size = records.reduce((sum, { cut }) => sum + (cut ? cut.key_bytes + cut.value_bytes + cut.header_bytes : 0), 0);
  if (size > mostBytes) return announce(`These records have ${bytes(size)}, and a download at most ${bytes(mostBytes)}. Use 'ikada consume -o json'.`);
  if (size) announce(`Fetching ${bytes(size)} of records…`);
  /** @type {string[]} */
  const lines = [];
  const waiting = [...records.entries()];
  async function work() {
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      const [i, { topic, partition, offset, cut }] = next;
      const record = cut ? await get('/topics/{topic}/records/{partition}/{offset}', { topic, partition, offset }) : next[1];
      if (record.cut) throw new Error(`offset ${offset} of partition ${partition} is larger than 4 MiB; use 'ikada consume -o json'`);
      lines[i] = `${JSON.stringify(record)}\n`;
    }
  }
  try {
    await Promise.all(Array.from({ length: parallelRequests }, work));
  } catch (error) {
    waiting.length = 0;
    return announce(`Nothing was downloaded. ${sentenceOf(error)}`);
  }
  saveFile(`${fileName}.jsonl`, lines, 'application/jsonl');
  announce(`Downloaded ${counted(records.length, 'record')}.`);
}
