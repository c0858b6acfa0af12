// Package pattern compiles the regular expressions that clients send.
package pattern

import (
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxSteps bounds a compiled expression, which repetitions make a thousand times as long as its text.
const maxSteps = 10_000

// Whole matches whole names.
func Whole(expression string) (*regexp.Regexp, error) {
	// Parsed alone, an unbalanced expression cannot pair up with the brackets around it.
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err == nil && steps(parsed) > maxSteps {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "the regular expression has over %d parts once its repetitions are spelled out", maxSteps)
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

func steps(expression *syntax.Regexp) int {
	count := max(1, len(expression.Rune))
	for _, part := range expression.Sub {
		count += steps(part)
	}
	if expression.Op == syntax.OpRepeat {
		count *= max(1, expression.Min, expression.Max)
	}
	return count
}
