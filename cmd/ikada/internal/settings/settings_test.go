package settings

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/operations/settings"
)

// closesAfterChange is a resource whose broker takes a change, and then closes the connection.
type closesAfterChange struct{ settings.Resource }

func (closesAfterChange) Read(context.Context) (settings.InForce, error) { return nil, nil }

func (closesAfterChange) Change(_ context.Context, _ settings.InForce, edits []settings.Edit) (after settings.InForce, unread, err error) {
	return settings.InForce{edits[0].Name: {Value: edits[0].Value}}, new(kgo.ErrFirstReadEOF), nil
}

func TestAConnectionThatClosesAfterAChangeIsAWarning(t *testing.T) {
	var warnings strings.Builder
	inForce, err := parseRequest([]string{"max.connections.per.ip=1"}, nil).apply(t.Context(), closesAfterChange{}, &warnings)
	require.NoError(t, err)
	require.Equal(t, "1", inForce.Value("max.connections.per.ip"))
	require.Contains(t, warnings.String(), "limit on connections")
	require.NotContains(t, warnings.String(), "TLS")
}
