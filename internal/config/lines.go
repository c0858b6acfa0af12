package config

import (
	"fmt"
	"regexp"
	"strings"
)

// logicalLine is a line of a properties file, with the lines that backslashes join to it.
type logicalLine struct {
	number int
	parts  []string // each with its line break
}

// logicalLines leaves out comments and blank lines. The parser keeps neither line numbers nor
// a key's earlier values, so it is given one of these at a time.
func logicalLines(text string) (lines []logicalLine) {
	number, continued := 0, false
	for part := range strings.Lines(text) {
		number++
		content := strings.TrimLeft(strings.TrimSuffix(part, "\n"), " \t\f")
		switch {
		case continued:
			last := &lines[len(lines)-1]
			last.parts = append(last.parts, part)
		case content == "" || (content[0] == '#' || content[0] == '!') && !strings.Contains(content, "\r"):
			continue
		default:
			lines = append(lines, logicalLine{number, []string{part}})
		}
		backslashes := len(content) - len(strings.TrimRight(content, `\`))
		continued = backslashes%2 == 1
	}
	return lines
}

// leadingKey also finds the key of a setting that is commented out.
var leadingKey = regexp.MustCompile(`^[\s#!]*([\w-]+(?:\.[\w-]+)+)[\s=:]`)

// checkJoinsNoSetting refuses a backslash that makes the next setting part of a value. That
// setting would be lost, and shown wherever the value is.
func (line logicalLine) checkJoinsNoSetting() error {
	inJAAS := strings.HasSuffix(normalKey(firstWord.FindString(line.parts[0])), jaasKey) // whose options may look like secret keys
	for i, part := range line.parts[1:] {
		match := leadingKey.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		key := normalKey(match[1])
		if row, _ := findRow(key); row != nil || IsSecret(key) && !inJAAS {
			return fmt.Errorf("line %d ends with a backslash, which makes %s on the next line part of its value; remove the backslash", line.number+i, key)
		}
	}
	return nil
}
