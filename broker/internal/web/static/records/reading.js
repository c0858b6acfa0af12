// A Reading holds the records that the page shows, and fetches more at either end of them.
import { APIError, send } from '../lib/api.js';
import { askForLogin, redraw } from '../lib/router.js';

/** @typedef {Schema<'RecordsRecord'>} TopicRecord */
/** @typedef {'older' | 'newer'} Direction */
/** @typedef {{records: TopicRecord[], older: string, newer: string}} Stretch Its records are oldest first. */

/** The browser keeps this many records. Beyond that, those at the other end are dropped. */
export const mostRecords = 1000;

const pageRecords = 50;
const searchRecords = 500;
const requestRecords = 250;

/** The list needs only the beginning of a record. */
const listedBytes = 2048;

const tailInterval = 1000;
const catchUpInterval = 100;

export class Reading {
  /** @type {Stretch[]} */
  stretches = [];
  has = { older: false, newer: false };
  /** @type {Direction | 'live' | ''} What is being fetched. */
  working = '';
  scanned = 0;
  total = 0;
  /** @type {string[]} */
  warnings = [];
  /** @type {number[]} */
  unread = [];
  /** Is set once a partition that was unread has come back, after which its records are missing or out of place. */
  recovered = false;
  /** The offsets that the tail is behind, and whether it has jumped to the end to keep up. */
  behind = 0;
  jumped = false;
  /** @type {unknown} */
  error;
  #running = new AbortController();

  /**
   * @param {string} topic
   * @param {Schema<'RecordsQuery'> & {order: 'newest' | 'oldest'}} query
   */
  constructor(topic, query) {
    this.topic = topic;
    this.query = query;
    this.searching = Boolean(query.search || query.key);
    /** @type {Direction} */
    this.onward = query.order === 'newest' ? 'older' : 'newer';
  }

  /** The records in the order of the list. */
  get records() {
    const all = this.stretches.flatMap((stretch) => stretch.records);
    return this.query.order === 'newest' ? all.reverse() : all;
  }

  /** How many records one press of a button asks for. */
  get wanted() {
    return this.searching ? searchRecords : pageRecords;
  }

  /**
   * @param {Schema<'RecordsQuery'>} more
   * @param {AbortSignal} signal
   */
  async #fetch(more, signal) {
    try {
      return await send('post', '/topics/{topic}/records/read', { topic: this.topic }, { ...this.query, record_bytes: listedBytes, ...more }, signal);
    } catch (error) {
      throw error instanceof APIError && error.status === 0 ? new APIError(0, 'the broker does not answer') : error;
    }
  }

  /**
   * Replaces the records by the first page.
   * @param {AbortSignal} signal
   */
  async begin(signal) {
    const page = await this.#fetch({ limit: Math.min(this.wanted, requestRecords) }, signal);
    this.stretches = [{ records: this.onward === 'older' ? page.records.reverse() : page.records, older: page.older, newer: page.newer }];
    this.has = { older: page.has_older, newer: page.has_newer };
    [this.scanned, this.total, this.warnings, this.unread] = [page.scanned, page.total, page.warnings, page.unread_partitions];
    this.recovered = false;
  }

  /**
   * Adds a page at one end.
   * @param {Direction} direction
   * @param {number} limit
   * @param {AbortSignal} signal
   */
  async #extend(direction, limit, signal) {
    const [near, far] = direction === 'older' ? [0, -1] : [-1, 0];
    const last = /** @type {Stretch} */ (this.stretches.at(near));
    const page = await this.#fetch({ cursor: last[direction], order: 'oldest', limit: Math.min(limit, requestRecords) }, signal);
    // A cursor may be large, so small pages share one.
    if (!page.records.length || last.records.length + page.records.length <= pageRecords) {
      last.records = direction === 'older' ? [...page.records, ...last.records] : [...last.records, ...page.records];
      last[direction] = page[direction];
    } else {
      this.stretches.splice(near ? this.stretches.length : 0, 0, { records: page.records, older: page.older, newer: page.newer });
    }
    while (this.stretches.reduce((sum, stretch) => sum + stretch.records.length, 0) > mostRecords) {
      this.stretches.splice(far, 1);
      this.has[direction === 'older' ? 'newer' : 'older'] = true;
    }
    this.has[direction] = page[`has_${direction}`];
    const unread = new Set(page.unread_partitions);
    this.recovered ||= this.unread.some((partition) => !unread.has(partition));
    // These warnings are about records in the list, so a page elsewhere does not repeat them.
    const lasting = this.warnings.filter((warning) => warning.includes('were deleted') || (direction === 'older' && warning.includes('open transaction')));
    [this.warnings, this.unread, this.error] = [[...new Set([...lasting.slice(-5), ...page.warnings])], page.unread_partitions, undefined];
    return page;
  }

  /**
   * Runs one task at a time.
   * @param {Direction | 'live'} kind
   * @param {(signal: AbortSignal) => Promise<void>} task
   */
  async #run(kind, task) {
    this.stop();
    const { signal } = (this.#running = new AbortController());
    [this.working, this.error] = [kind, undefined];
    redraw();
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) this.error = error;
      if (error instanceof APIError && error.status === 401) return askForLogin();
    }
    if (!signal.aborted) this.working = '';
    redraw();
  }

  stop() {
    this.#running.abort();
    this.working = '';
  }

  /**
   * Reads on until it has the wanted records, or none are left.
   * @param {Direction} direction
   */
  more(direction, wanted = this.wanted) {
    return this.#run(direction, async (signal) => {
      while (wanted > 0 && this.has[direction]) {
        const page = await this.#extend(direction, wanted, signal);
        wanted -= page.records.length;
        if (direction === this.onward) [this.scanned, this.total] = [page.scanned, page.total];
        redraw();
      }
    });
  }

  /** Adds records as they are written, until it is stopped. */
  tail() {
    return this.#run('live', async (signal) => {
      while (!signal.aborted) {
        try {
          if (!document.hidden) await this.#follow(signal);
        } catch (error) {
          if (signal.aborted || !(error instanceof APIError) || ![0, 429, 502, 503].includes(error.status)) throw error;
          this.error = error;
        }
        redraw();
        await new Promise((resume) => setTimeout(resume, this.behind && !this.error && !document.hidden ? catchUpInterval : tailInterval));
      }
    });
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    const page = await this.#extend('newer', requestRecords, signal);
    this.behind = page.total - page.scanned;
    // The list could not hold them anyway. A search must not miss a match, and so falls behind instead.
    if (this.behind > mostRecords && !this.searching) {
      await this.begin(signal);
      [this.jumped, this.behind] = [true, 0];
    }
  }
}
