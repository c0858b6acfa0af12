// The dialogs that change a topic's settings. The broker reads the units, and says which records a change deletes.
import { APIError, send } from '../lib/api.js';
import { actionButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { table } from '../lib/table.js';
import { absent, name, notice } from '../lib/widgets.js';

/** @typedef {Schema<'SettingsTopicSetting'>} Setting */
/** @typedef {import('../lib/dialog.js').Field} Field */

/**
 * Reads lines of the form NAME=VALUE.
 * @param {string} text
 */
export function parseSettings(text) {
  /** @type {Map<string, string>} */
  const settings = new Map();
  for (const line of text.split('\n').filter((line) => line.trim())) {
    const at = line.indexOf('=');
    if (at < 0) throw new APIError(400, `the line "${line.trim()}" must be NAME=VALUE`);
    const key = line.slice(0, at).trim();
    if (settings.has(key)) throw new APIError(400, `${key} is given twice`);
    settings.set(key, line.slice(at + 1).trim());
  }
  return Object.fromEntries(settings);
}

/**
 * Shows a value in human units, with the exact one below it.
 * @param {{human: string, exact: string | null} | undefined} value
 */
export function settingValue(value) {
  if (!value) return absent('built-in default');
  // The broker gives a size in bytes if no larger unit has it exactly.
  const human = /^\d{5,} B$/.test(value.human) ? `≈ ${bytes(Number(value.exact))}` : value.human;
  return [human === '' ? absent('empty') : name(human), value.exact !== human && h('small.exact', {}, value.exact)];
}

/**
 * @param {string} label
 * @param {string} topic
 * @param {{title: string, text?: string, fields?: Field[]}} dialog
 * @param {(values: Record<string, string>) => Schema<'SettingChanges'>} changesOf
 */
const changeButton = (label, topic, dialog, changesOf) => actionButton(label, {
  ...dialog,
  submit: 'Apply',
  confirm: topic,
  preview: (values) => send('post', '/topics/{topic}/settings/preview', { topic }, changesOf(values)),
  destroys: (preview) => preview.losses.length > 0,
  showPreview: ({ changes, losses, warnings }) => [
    losses.map((loss) => notice('bad', loss)),
    warnings.map((warning) => notice('warning', warning)),
    table({
      rows: changes, key: (change) => change.name, empty: '',
      columns: [
        { title: 'Setting', cell: (change) => settingName(change.name) },
        { title: 'Now', cell: (change) => settingValue(change.before) },
        { title: 'Afterwards', cell: (change) => settingValue(change.after) },
      ],
    }),
  ],
  async run(values, { changes }) {
    await send('patch', '/topics/{topic}/settings', { topic }, changesOf(values));
    return `Changed ${changes.map((change) => change.name).join(', ')} of ${topic}.`;
  },
});

/**
 * Lets a long name break after its dots.
 * @param {string} key
 */
export const settingName = (key) => h('code', {}, key.split(/(?<=\.)/).map((part) => [part, h('wbr')]));

/** @type {Record<string, string>} */
const examples = {
  duration: 'Such as 7 d, 12 h or 30 min. A number alone is milliseconds.',
  size: 'Such as 1 GiB or 500 MB. A number alone is bytes.',
};

/** @type {Record<string, string[]>} */
const choices = {
  'cleanup.policy': ['delete', 'compact', 'compact,delete'],
  'compression.type': ['producer', 'uncompressed', 'gzip', 'snappy', 'lz4', 'zstd'],
  'message.timestamp.type': ['CreateTime', 'LogAppendTime'],
};

/**
 * @param {string} topic
 * @param {Setting} setting
 */
export function editButton(topic, { name: key, human, kind, description }) {
  const offered = kind === 'boolean' ? ['true', 'false'] : choices[key];
  const endless = /^(local\.)?retention\./.test(key) ? ` For no limit, write ${kind === 'size' ? 'unlimited' : 'forever'}.` : '';
  /** @type {Field} */
  const field = {
    name: 'value', label: 'Value', value: human, help: examples[kind] && examples[kind] + endless,
    options: offered && [...new Set([...offered, human])].map((value) => [value, value || '(empty)']),
  };
  return changeButton('Edit', topic, { title: `Change ${key}`, text: description, fields: [field] }, ({ value }) => ({ set: { [key]: value } }));
}

/**
 * @param {string} topic
 * @param {Setting} setting
 */
export const resetButton = (topic, setting) =>
  changeButton('Reset', topic, { title: `Reset ${setting.name}`, text: "The topic will follow the cluster's default." }, () => ({ reset: [setting.name] }));

/** @param {string} topic */
export const setSeveralButton = (topic) => changeButton('Set several', topic, {
  title: `Change settings of ${topic}`,
  fields: [{
    name: 'settings', label: 'Settings', type: 'textarea', required: true, placeholder: 'retention.ms=30 d\nretention.bytes=10 GiB',
    help: 'One NAME=VALUE on each line. They are changed together or not at all.',
  }],
}, ({ settings }) => ({ set: parseSettings(settings) }));
