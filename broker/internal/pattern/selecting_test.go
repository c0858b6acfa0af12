package pattern

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWildcardOrListIsNotTakenForARegularExpression(t *testing.T) {
	for _, mistaken := range []string{"*", "orders*", "*-events", "orders-*", "orders,payments", "orders, payments"} {
		_, err := Selecting("--topics", mistaken)
		require.ErrorContains(t, err, "looks like a wildcard or a list", mistaken)
	}
	for expression, name := range map[string]string{
		"orders.*": "orders-eu", "orders|payments": "payments", `orders-\d*`: "orders-12", "a[b]*": "abb", "a[,]b": "a,b", "a{1,3}": "aa",
	} {
		chosen, err := Selecting("--topics", expression)
		require.NoError(t, err)
		require.True(t, chosen(name), expression)
		require.False(t, chosen("x"+name), "only whole names match %s", expression)
	}
}
