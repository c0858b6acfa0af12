// Saving what the console has as a file on the user's machine.

/**
 * @param {string} fileName
 * @param {string[]} parts
 * @param {string} type
 */
export function saveFile(fileName, parts, type) {
  const link = document.createElement('a');
  link.download = fileName;
  link.href = URL.createObjectURL(new Blob(parts, { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * @param {string} fileName
 * @param {unknown} value
 */
export const saveJSON = (fileName, value) => saveFile(fileName, [JSON.stringify(value, null, 2)], 'application/json');
