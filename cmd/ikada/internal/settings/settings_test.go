package settings

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAChangeThatCannotBeReadBackIsNoFailure(t *testing.T) {
	var closed error
	o := resource{
		name:     "the cluster",
		describe: func(context.Context) (kadm.ResourceConfigs, error) { return nil, closed },
		alter: func(context.Context, []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
			closed = new(kgo.ErrFirstReadEOF)
			return nil, nil
		},
	}
	var warnings strings.Builder
	inForce, err := parseRequest([]string{"max.connections.per.ip=1"}, nil).apply(t.Context(), o, &warnings)
	require.NoError(t, err)
	require.Equal(t, "1", valueOf(inForce, "max.connections.per.ip"))
	require.Regexp(t, `(?s)are changed, but cannot be read back.*limit on connections`, warnings.String())
	require.NotContains(t, warnings.String(), "TLS")
}
