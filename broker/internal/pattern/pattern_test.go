package pattern

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnExpressionMatchesWholeNames(t *testing.T) {
	compiled, err := CompileFullMatch(`a|ab|[\w.-]{5,249}`)
	require.NoError(t, err)
	for name, want := range map[string]bool{"a": true, "ab": true, "abc": false, "app.orders": true, "app/orders": false} {
		require.Equal(t, want, compiled.MatchString(name), name)
	}
}

func TestAnExpressionThatIsUnbalancedOrExpandsTooFarIsRefused(t *testing.T) {
	for _, expression := range []string{"a)(b", "(?:" + strings.Repeat("a", 3300) + "){1000}", "((abcdefghijk){30}){30,}", `\pL{100}`} {
		_, err := CompileFullMatch(expression)
		require.ErrorIs(t, err, kerr.InvalidRegularExpression)
	}
}
