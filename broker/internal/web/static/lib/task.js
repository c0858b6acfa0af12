// A check that takes many requests. It goes on while other pages are shown, and ends with the browser's tab.
import { sentenceOf } from './api.js';
import { redraw, reload } from './router.js';

/**
 * @template Result
 * @typedef {object} Task
 * @property {Result} result is what has been found so far.
 * @property {'running' | 'done' | 'stopped' | 'failed'} state becomes 'stopped' if the page sets it so.
 * @property {string} error
 * @property {number} startedAt
 */

/**
 * Asks for more until the result is whole.
 * @template Result
 * @param {Result} first
 * @param {(result: Result) => boolean} isDone
 * @param {(result: Result) => Promise<Result>} next
 */
export function follow(first, isDone, next) {
  /** @type {Task<Result>} */
  const task = { result: first, state: isDone(first) ? 'done' : 'running', error: '', startedAt: Date.now() };
  async function advance() {
    if (task.state !== 'running') return;
    try {
      const result = await next(task.result);
      if (task.state !== 'running') return;
      task.result = result;
      if (isDone(result)) task.state = 'done';
    } catch (error) {
      [task.state, task.error] = ['failed', sentenceOf(error)];
    }
    setTimeout(advance, 300);
    if (task.state === 'done') reload();
    else redraw();
  }
  setTimeout(advance, 300);
  return task;
}
