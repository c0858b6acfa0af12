// The dialog that writes one record.
import { APIError, send } from '../lib/api.js';
import { actionButton, wholeNumber } from '../lib/dialog.js';
import { count } from '../lib/format.js';

/** @type {[string, string][]} */
export const encodings = [['text', 'Text'], ['hex', 'Hex'], ['base64', 'Base64']];

/**
 * Returns what was typed as the API takes it. JSON goes as text, so that no number in it is rounded.
 * @param {string} typed
 * @param {string} format
 * @param {string} what
 * @returns {[string, 'base64' | undefined]}
 */
function encoded(typed, format, what) {
  const packed = typed.replace(/\s/g, '');
  try {
    if (format === 'json') JSON.parse(typed);
    if (format === 'base64') return [btoa(atob(packed)), 'base64'];
  } catch {
    throw new APIError(400, `the ${what} is not valid ${format === 'json' ? 'JSON' : format}`);
  }
  if (format !== 'hex') return [typed, undefined];
  const digits = packed.replace(/^0x/i, '');
  if (digits.length % 2 || /[^0-9a-f]/i.test(digits)) throw new APIError(400, `the ${what} must be pairs of hex digits, such as 00 ff`);
  return [btoa(digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)))), 'base64'];
}

/** @param {string} typed */
function headersOf(typed) {
  return typed.split('\n').filter((line) => line.trim()).map((line) => {
    const at = line.indexOf('=');
    if (at < 0) throw new APIError(400, `the header "${line}" must be NAME=VALUE`);
    return { key: line.slice(0, at), value: line.slice(at + 1) };
  });
}

/** @param {string} topic */
export function produceButton(topic) {
  return actionButton('Produce a record', {
    title: `Produce a record to ${topic}`,
    submit: 'Produce',
    fields: [
      { name: 'key', label: 'Key', placeholder: 'No key' },
      { name: 'key_format', label: 'Key format', options: encodings, when: (values) => values.key !== '' },
      { name: 'format', label: 'Value format', options: [encodings[0], ['json', 'JSON'], ...encodings.slice(1), ['tombstone', 'No value (a tombstone)']] },
      { name: 'value', label: 'Value', type: 'textarea', when: (values) => values.format !== 'tombstone' },
      { name: 'headers', label: 'Headers', type: 'textarea', placeholder: 'NAME=VALUE, one on each line' },
      { name: 'partition', label: 'Partition', placeholder: 'Chosen by the key' },
    ],
    async run(values) {
      const [key, keyEncoding] = values.key === '' ? [null] : encoded(values.key, values.key_format, 'key');
      const [value, valueEncoding] = values.format === 'tombstone' ? [null] : encoded(values.value, values.format, 'value');
      const { records: [receipt] } = await send('post', '/topics/{topic}/records', { topic }, {
        key, key_encoding: keyEncoding, value, value_encoding: valueEncoding,
        headers: headersOf(values.headers), partition: wholeNumber(values.partition, 'partition'),
      });
      if (receipt.outcome !== 'written') throw new APIError(503, `the record may yet be stored, so look for it before you send it again: ${receipt.error}`);
      return `Wrote offset ${count(receipt.offset)} of partition ${receipt.partition}.`;
    },
  }, 'primary');
}
