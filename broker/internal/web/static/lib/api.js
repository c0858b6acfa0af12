// The client of the JSON API. Its addresses are relative, so the console also works under a proxy's path.

export class APIError extends Error {
  /**
   * @param {number} status is 0 if the broker did not answer.
   * @param {string} message
   * @param {string} [challenges] say how to log in, if the status is 401.
   */
  constructor(status, message, challenges = '') {
    super(message);
    this.status = status;
    this.challenges = challenges;
  }
}

/** What the latest response said of its broker: why its metadata may be out of date, or ''. */
export const broker = { stale: '' };

/**
 * Returns the address of a route. The params that the path does not name become the query, unless they are empty.
 * @param {string} path
 * @param {unknown} params
 */
export function addressOf(path, params) {
  const rest = new Map(Object.entries(params ?? {}));
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
    const value = String(rest.get(name) ?? '');
    // A browser would resolve these as a relative path, and so ask for something else.
    if (/^\.{0,2}$/.test(value)) throw new APIError(400, `the ${name} "${value}" cannot be part of an address; use the ikada command for it`);
    rest.delete(name);
    return encodeURIComponent(value);
  });
  const query = new URLSearchParams();
  for (const [name, value] of rest) {
    if (value !== undefined && value !== null && String(value) !== '') query.set(name, String(value));
  }
  return `api/v1${filled}${query.size ? `?${query}` : ''}`;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} params
 * @param {unknown} body
 * @param {AbortSignal} [signal]
 */
async function request(method, path, params, body, signal) {
  const address = addressOf(path, params);
  let response, text;
  try {
    // The second header keeps the broker from asking for basic authentication, for which the browser would open a box.
    const headers = { 'Content-Type': 'application/json', 'X-Requested-With': 'ikada-console' };
    response = await fetch(address, { method, signal, headers, body: JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new APIError(0, method === 'GET' ? 'the broker does not answer' : 'the broker did not answer, so check whether this took effect');
  }
  const isJSON = response.headers.get('Content-Type')?.includes('json');
  if (!response.ok) {
    const message = isJSON ? JSON.parse(text).detail : text.slice(0, 500) || response.statusText;
    throw new APIError(response.status, message, response.headers.get('WWW-Authenticate') ?? '');
  }
  broker.stale = response.headers.get('Ikada-Stale') ?? '';
  return text ? JSON.parse(text) : undefined;
}

/** @type {<P extends PathFor<'get'>>(path: P, params: ParamsOf<P, 'get'>, signal?: AbortSignal) => Promise<ReplyOf<P, 'get'>>} */
export const get = (path, params, signal) => request('GET', path, params, undefined, signal);

/**
 * @template {'post' | 'put' | 'patch' | 'delete'} M
 * @template {PathFor<M>} P
 * @param {M} method
 * @param {P} path
 * @param {ParamsOf<P, M>} params
 * @param {BodyOf<P, M>} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<ReplyOf<P, M>>}
 */
export function send(method, path, params, body, signal) {
  return request(method.toUpperCase(), path, params, body, signal);
}

/**
 * Leaves an empty choice out of a request. The API then takes all, whereas it refuses an empty one.
 * @template {string | unknown[]} T
 * @param {T} choice
 */
export const unlessEmpty = (choice) => (choice.length ? choice : undefined);

/**
 * Returns an error's text as a sentence.
 * @param {unknown} error
 */
export function sentenceOf(error) {
  const text = (error instanceof Error ? error.message : String(error)).trim();
  // A first word with a dot or another sign in it is the name of a setting or a field, which keeps its case.
  return text.replace(/^[a-z](?=[a-z']* )/, (first) => first.toUpperCase()) + (/[.?!]$/.test(text) ? '' : '.');
}

/**
 * Returns what to announce after a change: a sentence, and then the broker's warnings.
 * @param {string} done
 * @param {string[]} warnings
 */
export const withWarnings = (done, warnings) => [done, ...warnings.map(sentenceOf)].join(' ');

/**
 * Returns the result of a request or else its error, for a part of a page that may be missing.
 * @template T
 * @param {Promise<T>} pending
 * @returns {Promise<T | APIError>}
 */
export async function orError(pending) {
  try {
    return await pending;
  } catch (error) {
    if (error instanceof APIError && error.status !== 401) return error;
    throw error;
  }
}
