// Names and records are other people's text, in which some characters hide themselves or rearrange their neighbours.

// These are the controls other than tab and newline, the characters that take no room, and all spaces but the ordinary one.
const hidden = /(?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

// Emoji and several scripts need a joiner or a variation selector after a character outside ASCII.
const joining = /^[^\p{ASCII}](?:\u200c|\u200d|\ufe0e|\ufe0f)$/u;

/**
 * Replaces each character that cannot be seen by its code point, as in ⟨U+202E⟩.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(hidden, (character, at) =>
    at > 0 && joining.test(text[at - 1] + character)
      ? character
      : `⟨U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}⟩`);
}
