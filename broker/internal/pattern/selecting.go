package pattern

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// wildcardOrList finds 'orders*' and 'a,b', which are valid expressions that would silently miss what they are meant for.
var (
	wildcardOrList  = regexp.MustCompile(`^\*|(^|[^\\])[[:alnum:]_-]\*|,[^\]]`)
	repetitionCount = regexp.MustCompile(`\{\d+,\d*\}`)
)

// Selecting compiles the value of a flag. An empty one chooses every name.
func Selecting(flag, expression string) (func(name string) bool, error) {
	if expression == "" {
		return func(string) bool { return true }, nil
	}
	if wildcardOrList.MatchString(repetitionCount.ReplaceAllString(expression, "")) {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "%s %.200q is invalid: it looks like a wildcard or a list, but is read as a regular expression "+
			"for whole names; write 'orders.*' for a prefix and 'orders|payments' for several, or 'a[b]*' and 'a[,]b' if those are meant", flag, expression)
	}
	compiled, err := CompileFullMatch(expression)
	if err != nil {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "%s %.200q is invalid: %v", flag, expression, err)
	}
	return compiled.MatchString, nil
}
