// What the console is showing. The router writes it, and the layout reads it.

/**
 * @typedef {object} Shown
 * @property {string} name
 * @property {Page<unknown>} page
 * @property {URLSearchParams} query is the one with which data was loaded.
 * @property {unknown} data is undefined if the page has never loaded.
 * @property {number} loadedAt
 */

/**
 * @type {{
 *   session?: Schema<'Session'>,
 *   shown?: Shown,
 *   error?: unknown,
 *   busy: boolean,
 *   announcement: string,
 * }}
 */
export const state = { busy: true, announcement: '' };

/** Reports whether the broker takes changes over HTTP. */
export const canChange = () => state.session?.read_only === null;
