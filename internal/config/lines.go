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

// checkNoSpaceAfterBackslash refuses a line that seems to go on in the next one, and does not. A password may end
// in a space, and so may a value that Ikada does not read.
func (line logicalLine) checkNoSpaceAfterBackslash() error {
	last := strings.TrimSuffix(line.parts[len(line.parts)-1], "\n")
	trimmed := strings.TrimRight(last, " \t\f")
	before := strings.TrimRight(trimmed, `\`)
	if trimmed == last || (len(trimmed)-len(before))%2 == 0 {
		return nil
	}
	key, number := normalKey(firstWord.FindString(line.parts[0])), line.number+len(line.parts)-1
	const problem = "line %d has a space after its backslash, so the next line is not joined to it%s; remove the space"
	switch row, _ := findRow(key); {
	case strings.HasSuffix(key, jaasKey) && !strings.HasSuffix(strings.TrimSpace(before), ";"):
		return fmt.Errorf(problem, number, ", and the JAAS setting does not end with a semicolon")
	case row != nil && !row.secret():
		return fmt.Errorf(problem, number, "")
	}
	return nil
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
