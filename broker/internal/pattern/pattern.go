// Package pattern compiles the regular expressions that clients send, such as a consumer's topic subscription
// (KIP-848). It bounds the work that one can cause.
package pattern

import (
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxProgramSize bounds a compiled expression. Counted repetitions can make that a thousand times the size of
// the text.
const maxProgramSize = 10_000

// CompileFullMatch compiles an RE2 expression so that it matches only whole names.
func CompileFullMatch(expression string) (*regexp.Regexp, error) {
	// The expression is first parsed alone, so that an unbalanced one cannot pair up with the brackets added below.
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

// programSize estimates the size of an expression once its repetitions are written out.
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
