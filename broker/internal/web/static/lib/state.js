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

/**
 * Reports whether the user has a right on the cluster, so that a page can leave out what would only be refused. A page's
 * load may call it too. Rights on single topics and groups are not covered.
 * @param {Schema<'Session'>['rights'][number]} right
 */
export const may = (right) => state.session?.rights.includes(right) ?? false;

/** Reports whether the user may create topics, by a right on the cluster or on some names. */
export const mayCreateTopics = () => state.session?.creates_topics ?? false;

/**
 * Reports whether a page of the menu has anything to show to the user.
 * @param {string} part
 */
export const mayOpen = (part) => state.session?.parts.includes(part) ?? false;
