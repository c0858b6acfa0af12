// A topic's records.
import { APIError, sentenceOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, counted } from '../lib/format.js';
import { definePage, hrefWith, navigate, redraw, reload } from '../lib/router.js';
import { state } from '../lib/state.js';
import { absent, button, notice, tag, warnings } from '../lib/widgets.js';
import { brief } from '../records/content.js';
import { openRecord, timeOf, tombstone } from '../records/details.js';
import { download } from '../records/download.js';
import { produceButton } from '../records/produce.js';
import { queryForm, recordQuery } from '../records/query.js';
import { mostRecords, Reading } from '../records/reading.js';
import { topicTabs } from '../topics/tabs.js';

/** A page that has nothing to show because its partitions are unread tries again after this long. */
const retryInterval = 3000;

/** @type {Reading | undefined} The reading whose tail the last load has ended. */
let wasLive;

export default definePage({
  section: 'topics',
  title: (query) => query.get('topic') || 'Records',

  /** @returns {Promise<Reading>} */
  async load(query, signal, previous) {
    const topic = query.get('topic');
    if (!topic) throw new APIError(400, 'the address names no topic');
    const live = previous ? previous === wasLive : query.has('live');
    const reading = new Reading(topic, recordQuery(query));
    await reading.begin(signal);
    signal.addEventListener('abort', () => {
      wasLive = reading.working === 'live' ? reading : undefined;
      reading.stop();
    });
    if (live && showsNewest(reading)) reading.tail();
    else if (reading.has[reading.onward] && reading.records.length < reading.wanted) reading.more(reading.onward, reading.wanted - reading.records.length);
    return reading;
  },

  refresh: (reading) => (reading.unread.length && !reading.records.length && !reading.working ? retryInterval : 0),

  actions: (reading) => [
    reading.working === 'live' ? button('Pause', () => stop(reading)) : button('Live', () => goLive(reading)),
    reading.records.length > 0 && button('Download', () => download(reading.stretches.flatMap((stretch) => stretch.records), reading.topic)),
    produceButton(reading.topic),
  ],

  // The records of the former query must not pass for the answer to one that has failed.
  render: (reading, query) => [topicTabs(reading.topic, 'records'), queryForm(query), state.error === undefined && results(reading)],
});

/** @param {Reading} reading */
function results(reading) {
  return [
    reading.error !== undefined && notice('bad', sentenceOf(reading.error)),
    warnings(reading.warnings),
    reading.recovered && notice('warning', 'A partition can be read again, so some of its records are missing here or out of order.', button('Reload', reload)),
    status(reading),
    moreButton(reading, reading.onward === 'older' ? 'newer' : 'older'),
    list(reading),
    moreButton(reading, reading.onward),
  ];
}

/** @param {Reading} reading */
const showsNewest = (reading) => reading.query.order === 'newest' && !reading.query.from;

/** @param {Reading} reading */
const goLive = (reading) => (showsNewest(reading) ? reading.tail() : navigate(hrefWith({ offset: '', time: '', order: '', live: 1 })));

/** @param {Reading} reading */
function stop(reading) {
  reading.stop();
  redraw();
}

/**
 * Says what the list holds, and how far a search has come.
 * @param {Reading} reading
 */
function status(reading) {
  const { searching, working, scanned, total, unread } = reading;
  const held = searching ? counted(reading.records.length, 'match', 'matches') : `Showing ${counted(reading.records.length, 'committed record')}`;
  const sentences = [
    `${held}${searching ? ` in ${count(scanned)} of ${counted(total, 'offset')}` : ''}${unread.length ? `, without ${counted(unread.length, 'partition')}` : ''}.`,
    working === 'live' && `The newest ${count(mostRecords)} are kept.`,
    working === 'live' && reading.behind > 0 && `${counted(reading.behind, 'offset')} behind.`,
    reading.jumped && 'Records came too fast to show them all.',
  ];
  return h('div.record-status', {},
    h('span', {}, working === 'live' && [reading.error ? tag('warning', 'Retrying') : tag('good', 'Live'), ' '], sentences.filter(Boolean).join(' ')),
    working && working !== 'live' && [
      h('progress', { 'aria-label': 'Offsets scanned', max: total || 1, value: working === reading.onward && scanned }),
      button('Stop', () => stop(reading)),
    ],
    !working && unread.length > 0 && button('Try again', reload));
}

/**
 * @param {Reading} reading
 * @param {import('../records/reading.js').Direction} direction
 */
function moreButton(reading, direction) {
  const label = `${reading.searching ? 'Search' : 'Show'} ${direction} records`;
  return reading.has[direction] && !(reading.working === 'live' && direction === 'newer') && h('div.toolbar.pager.record-more', { key: direction },
    h('button', { type: 'button', disabled: reading.working === direction, onclick: () => reading.more(direction) }, label));
}

/**
 * Says why the list is empty. It claims that there are no records only if it has read them all.
 * @param {Reading} reading
 */
function emptiness({ has, onward, working, unread, searching, query, warnings, recovered }) {
  if (working === 'live') return 'Waiting for records.';
  if (working) return searching ? 'Searching…' : 'Reading…';
  if (has[onward] || recovered) return 'Nothing so far, and there is more to read.';
  if (unread.length) return 'Nothing can be shown, because not every partition can be read.';
  if (query.key !== query.key?.trim()) return 'No record matches. The key that you gave has a space at one end.';
  if (searching) return 'No record matches.';
  if (query.from) return `There are no committed records ${onward === 'older' ? 'up to' : 'from'} there.`;
  if (warnings.length) return 'No committed records can be read yet.';
  return `${query.partitions?.length ? 'The chosen partitions have' : 'This topic has'} no committed records. Live shows them as they come.`;
}

/** @type {WeakMap<object, VirtualElement>} A record never changes, so its row is described once. */
const rows = new WeakMap();

/** @param {Reading} reading */
function list(reading) {
  const { records } = reading;
  if (!records.length) return h('p.empty', {}, emptiness(reading));
  return h('div.table.records', {}, h('table', {},
    h('thead', {}, h('tr', {},
      h('th.when', {}, 'Time, in UTC'), h('th.partition.number', {}, 'Partition'), h('th.offset.number', {}, 'Offset'), h('th.key', {}, 'Key'), h('th', {}, 'Value'))),
    h('tbody', {}, records.map((record) => rows.get(record) ?? rows.set(record, row(record, reading.query.search)).get(record)))));
}

/**
 * @param {import('../records/reading.js').TopicRecord} record
 * @param {string} [search]
 */
function row(record, search) {
  const headers = record.cut?.headers ?? record.headers.length;
  // A click that ends a selection is for copying.
  const onclick = (/** @type {MouseEvent} */ event) => (event.target instanceof HTMLButtonElement || getSelection()?.isCollapsed) && openRecord(record, search);
  return h('tr', { key: `${record.partition} ${record.offset}`, onclick },
    h('td.when', {}, timeOf(record)),
    h('td.partition.number', {}, record.partition),
    h('td.offset.number', {}, h('button', { type: 'button', title: 'Show the whole record' }, count(record.offset))),
    h('td.key', {}, h('div.line', {}, brief(record.key, record.key_encoding, absent('no key'), { size: record.cut?.key_bytes, search }))),
    h('td.payload', {}, h('div.line', {},
      brief(record.value, record.value_encoding, tombstone(), { size: record.cut?.value_bytes, search }),
      headers > 0 && h('span.headers', {}, counted(headers, 'header')))));
}
