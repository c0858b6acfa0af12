// Every change is made in a dialog, which takes its values, shows a preview or asks for a confirmation, and
// shows the broker's refusal without losing what was typed.
import { APIError, sentenceOf } from './api.js';
import { h, patch } from './dom.js';
import { askForLogin, redraw, reload } from './router.js';
import { canChange, state } from './state.js';
import { button, name, notice } from './widgets.js';

/** @typedef {Record<string, string>} Values A ticked checkbox has the value 'on', and another has ''. */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {'text' | 'password' | 'textarea' | 'checkbox'} [type]
 * @property {[string, string][]} [options] makes it a choice among values, each with its label.
 * @property {string} [value]
 * @property {string} [placeholder]
 * @property {Content} [help]
 * @property {boolean} [required]
 * @property {(values: Values) => boolean} [when] shows the field only while it holds. A hidden field's value is ''.
 */

/**
 * @template Plan
 * @typedef {object} Action
 * @property {string} title
 * @property {string} submit is the label of the button that makes the change.
 * @property {Content} [text] says what will happen.
 * @property {Field[]} [fields]
 * @property {boolean} [danger] marks a change that cannot be undone. The dialog then names the cluster.
 * @property {string} [confirm] must be typed before the change is made. It implies danger.
 * @property {(plan: Plan) => boolean} [destroys] limits confirm to the previews for which it holds.
 * @property {(values: Values) => Promise<Plan>} [preview] must have run, for the present values, before the change is made.
 * @property {(plan: Plan) => Content} [showPreview]
 * @property {(plan: Plan) => boolean} [allows] reports whether a preview leaves anything to do.
 * @property {(values: Values, plan: Plan) => Promise<string>} run makes the change, and returns what to announce.
 */

const element = /** @type {HTMLDialogElement} */ (document.querySelector('dialog'));

/**
 * Shows a button that opens an action's dialog, unless the console is read-only.
 * @template Plan
 * @param {string} label
 * @param {Action<Plan>} action
 * @param {'primary' | 'danger' | ''} [kind]
 */
export function actionButton(label, action, kind = action.danger || (action.confirm && !action.destroys) ? 'danger' : '') {
  return canChange() && button(label, () => openAction(action), kind);
}

/**
 * Shows content in the dialog until it is closed.
 * @param {string} title
 * @param {Content} content
 */
export function openDetails(title, content) {
  patch(element, h('div.details', {}, h('h2', { id: 'dialog-title' }, name(title)), content, h('footer', {}, button('Close', () => element.close()))));
  element.showModal();
}

/**
 * @template Plan
 * @param {Action<Plan>} action
 */
function openAction(action) {
  const fields = action.fields ?? [];
  /** @type {Values} */
  const typed = Object.fromEntries(fields.map((field) => [field.name, field.value ?? field.options?.[0]?.[0] ?? '']));
  const values = () => Object.fromEntries(fields.map((field) => [field.name, field.when?.(typed) === false ? '' : typed[field.name]]));
  /** @type {{plan: Plan} | undefined} */
  let previewed;
  let confirmation = '';
  let problem = '';
  let working = false;
  let open = true;

  async function advance() {
    if (working) return;
    [working, problem] = [true, ''];
    draw();
    try {
      if (action.preview && !previewed) {
        previewed = { plan: await action.preview(values()) };
      } else {
        const done = await action.run(values(), /** @type {Plan} */ (previewed?.plan));
        if (open) element.close();
        announce(done);
        reload();
      }
    } catch (error) {
      problem = sentenceOf(error);
      if (!open) announce(`${action.title}: ${problem}`);
      if (error instanceof APIError && error.status === 401) {
        element.close();
        askForLogin();
      }
    }
    working = false;
    draw();
    // In a long form, the answer would be out of sight.
    if (open) element.querySelector(problem ? 'form > .notice' : '.preview')?.scrollIntoView({ block: 'nearest' });
  }

  /** @param {Field} field */
  const control = (field) => field.when?.(typed) !== false && labelled(field, typed[field.name], working, (value) => {
    [typed[field.name], previewed] = [value, undefined];
    draw();
  });

  function draw() {
    if (!open) return;
    const previewing = action.preview && !previewed;
    const confirming = action.confirm !== undefined && (!action.destroys || Boolean(previewed && action.destroys(previewed.plan)));
    const danger = Boolean(action.danger) || confirming;
    const blocked = !previewing && ((confirming && confirmation !== action.confirm) || (previewed && action.allows?.(previewed.plan) === false));
    patch(element, h('form', { 'aria-busy': String(working), onsubmit: (event) => { event.preventDefault(); if (!blocked) advance(); } },
      h('h2', { id: 'dialog-title' }, name(action.title)),
      danger && h('p.cluster', {}, `On cluster ${state.session?.cluster_id} at ${location.host}`),
      action.text && h('div.text', {}, action.text),
      fields.map(control),
      previewed && h('div.preview', {}, action.showPreview?.(previewed.plan)),
      !previewing && confirming &&
        labelled({ name: 'confirmation', label: `Type ${action.confirm} to confirm` }, confirmation, working, (value) => { confirmation = value; draw(); }),
      problem && notice('bad', problem),
      h('footer', {},
        button(working ? 'Close' : 'Cancel', () => element.close()),
        // A new key takes the focus off the button, so that a second press cannot accept a preview unseen.
        h('button', { key: previewing ? 'preview' : 'submit', class: danger && !previewing ? 'danger solid' : 'primary', disabled: working || blocked },
          working ? 'Working…' : previewing ? 'Preview' : action.submit))));
  }

  patch(element, []);
  element.onclose = () => {
    if (element.open) return; // The event comes late, and another dialog has opened since.
    open = false;
    patch(element, []); // A password must not stay in the document.
  };
  draw();
  element.showModal();
  if (action.preview && !fields.length) advance();
}

/**
 * Shows a field with its label and help.
 * @param {Field} field
 * @param {string} value
 * @param {boolean} locked
 * @param {(value: string) => void} changed
 */
function labelled({ name, label, type = 'text', options, placeholder, help, required }, value, locked, changed) {
  const hint = help && h('small', {}, help);
  if (type === 'checkbox') {
    const box = h('input', { type, name, checked: value === 'on', disabled: locked, onchange: (event) => changed(event.target.checked ? 'on' : '') });
    return h('label.checkbox', { key: name }, box, h('span', {}, label, hint));
  }
  /** @type {Props} */
  const props = { name, value, placeholder, required, oninput: (event) => changed(event.target.value) };
  const text = { ...props, readonly: locked, spellcheck: 'false', autocapitalize: 'off', autocomplete: type === 'password' ? 'new-password' : 'off' };
  let control = type === 'textarea' ? h('textarea', { ...text, rows: 4 }) : h('input', { ...text, type });
  if (options) control = h('select', { ...props, disabled: locked }, options.map(([value, label]) => h('option', { key: value, value }, label)));
  return h('label', { key: name }, h('span', {}, label), control, hint);
}

/**
 * Reads a whole number as people type it, or returns undefined for a blank. Commas may stand only between
 * thousands, where the console itself puts them.
 * @param {string} text
 * @param {string} what
 */
export function wholeNumber(text, what) {
  const trimmed = text.trim();
  if (trimmed === '') return undefined;
  const value = Number(trimmed.replaceAll(',', ''));
  if (!/^(\d+|\d{1,3}(,\d{3})+)$/.test(trimmed) || !Number.isSafeInteger(value)) throw new APIError(400, `the ${what} must be a whole number, and not "${trimmed}"`);
  return value;
}

/**
 * Splits what was typed at spaces and commas.
 * @param {string} text
 */
export const words = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {string} text */
export const partitionNumbers = (text) => words(text).flatMap((word) => wholeNumber(word, 'partition') ?? []);

let announcing = 0;

/**
 * Shows a sentence for a few seconds, on whichever page comes next.
 * @param {string} sentence
 */
export function announce(sentence) {
  state.announcement = sentence;
  redraw();
  clearTimeout(announcing);
  if (sentence) announcing = setTimeout(() => announce(''), 8000);
}
