package config

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// ReadPassword loads a file that holds nothing else. namedBy is the flag or the setting that gives the path.
func ReadPassword(namedBy, path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the password in the file that %s names: %w", namedBy, err)
	}
	return ParsePassword([]byte(text), path)
}

// ParsePassword returns the password in a file's contents, without a byte order mark or the white
// space around it.
func ParsePassword(data []byte, origin string) (string, error) {
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if text == "" || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\n\x00") {
		return "", fmt.Errorf("%s must hold one line of UTF-8 text, the password", origin)
	}
	return text, nil
}
