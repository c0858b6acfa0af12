// Package pattern compiles the regular expressions that clients send.
package pattern

import (
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxProgramSize bounds a compiled expression, which repetitions make a thousand times as long as its text.
const maxProgramSize = 10_000

// CompileFullMatch matches whole names.
func CompileFullMatch(expression string) (*regexp.Regexp, error) {
	// Parsed alone, an unbalanced expression cannot pair up with the brackets around it.
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err == nil && programSize(parsed) > maxProgramSize {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "the regular expression has over %d parts once its repetitions are spelled out", maxProgramSize)
	}
	var compiled *regexp.Regexp
	if err == nil {
		compiled, err = regexp.Compile(`^(?:` + parsed.String() + `)$`)
	}
	if err != nil {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "it is not an RE2 regular expression: %v", err)
	}
	return compiled, nil
}

func programSize(expression *syntax.Regexp) int {
	count := max(1, len(expression.Rune))
	for _, part := range expression.Sub {
		count += programSize(part)
	}
	if expression.Op == syntax.OpRepeat {
		count *= max(1, expression.Min, expression.Max)
	}
	return count
}
