// The view of one whole record.
import { addressOf, get, orError } from '../lib/api.js';
import { openDetails } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, count, time } from '../lib/format.js';
import { absent, button, facts, tag, warnings } from '../lib/widgets.js';
import { full, sizeOf } from './content.js';
import { download } from './download.js';

const shownHeaders = 200;

export const tombstone = () => tag('warning', 'tombstone');

/** @param {import('./reading.js').TopicRecord} record */
export const timeOf = (record) => (record.timestamp_ms === -1 ? absent('no timestamp') : h('time', {}, time(record.timestamp_ms, true)));

/**
 * Fetches the rest of a record of the list, and shows it.
 * @param {import('./reading.js').TopicRecord} listed
 * @param {string} [search]
 */
export async function openRecord(listed, search) {
  const at = { topic: listed.topic, partition: listed.partition, offset: listed.offset };
  const fetched = listed.cut ? await orError(get('/topics/{topic}/records/{partition}/{offset}', at)) : listed;
  const record = fetched instanceof Error ? listed : fetched;
  const keyBytes = record.cut?.key_bytes ?? sizeOf(record.key, record.key_encoding);
  const valueBytes = record.cut?.value_bytes ?? sizeOf(record.value, record.value_encoding);
  const headers = record.headers.slice(0, shownHeaders);
  const allHeaders = record.cut?.headers ?? record.headers.length;
  /**
   * @param {string} title
   * @param {string | false} note
   */
  const heading = (title, note) => h('h3', {}, title, ' ', note && h('span.quiet', {}, note));
  openDetails(`Offset ${count(at.offset)} of partition ${at.partition}`, h('div.record', {},
    warnings(fetched instanceof Error ? [`only the beginning is shown: ${fetched.message}`] : []),
    facts([['Topic', record.topic], ['Time, in UTC', timeOf(record)], ['Unix milliseconds', record.timestamp_ms]]),
    heading('Key', keyBytes > 0 && bytes(keyBytes)),
    full(record.key, record.key_encoding, absent('no key'), { size: keyBytes, search }),
    heading('Value', valueBytes > 0 && bytes(valueBytes)),
    full(record.value, record.value_encoding, tombstone(), { size: valueBytes, search }),
    allHeaders > 0 && [
      heading('Headers', headers.length < allHeaders && `the first ${count(headers.length)} of ${count(allHeaders)}`),
      h('div.table', {}, h('table', {}, h('tbody', {}, headers.map((header) => h('tr', {},
        h('td', {}, full(header.key, header.key_encoding, '', { search })),
        h('td', {}, full(header.value, header.value_encoding, absent('no value'), { search }))))))),
    ],
    h('div.actions', {},
      record.value !== null && h('a.button', { href: addressOf('/topics/{topic}/records/{partition}/{offset}/value', at), download: true }, 'Download the value'),
      !record.cut && button('Download as JSON', () => download([record], `${at.topic}-${at.partition}-${at.offset}`)))));
}
