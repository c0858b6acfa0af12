package share

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// newTestManager returns a Manager of a broker that has no partitions.
func newTestManager(t *testing.T) *Manager {
	settings, err := config.Load(config.Sources{Overrides: map[string]string{"group.share.max.share.sessions": "10000"}})
	require.NoError(t, err)
	image := metadata.NewImage()
	m := NewManager(Options{Image: func() *metadata.Image { return image }, Settings: func() *config.Settings { return settings }, Logger: zap.NewNop()})
	t.Cleanup(m.Close)
	return m
}

func TestThePartitionsOfAllSessionsAreLimitedTogether(t *testing.T) {
	m, keys := newTestManager(t), make([]metadata.TopicIDPartition, maxUnknownPartitions)
	for i := range keys {
		keys[i].Partition = int32(i)
	}
	var conn Connection
	send := func(member int, epoch int32, add, forget []metadata.TopicIDPartition) error {
		r, err := m.Begin(&conn, SessionUpdate{Group: "g", Member: fmt.Sprint(member), Epoch: epoch, Add: add, Forget: forget})
		if err == nil {
			r.End()
		}
		return err
	}
	for member := range maxSessionPartitions / len(keys) {
		require.NoError(t, send(member, OpeningEpoch, keys, nil))
	}
	require.ErrorIs(t, send(-1, OpeningEpoch, keys[:1], nil), kerr.ShareSessionLimitReached)
	require.NoError(t, send(0, OpeningEpoch, keys, nil), "a session that replaces one takes its room")
	require.NoError(t, send(0, 1, nil, keys[:1]))
	require.NoError(t, send(-1, OpeningEpoch, keys[:1], nil))
	require.ErrorIs(t, send(-1, 1, keys[:2], nil), kerr.ShareSessionLimitReached)
	require.NoError(t, send(1, ClosingEpoch, nil, nil))
	require.NoError(t, send(-1, 1, keys, nil))
	m.Disconnect(&conn)
	require.Zero(t, m.sessionPartitions)
}

func TestAGroupWithoutSessionsIsNotKeptForAClaimThatFailed(t *testing.T) {
	m := newTestManager(t)
	g := newShareGroup(m, "g")
	g.retry(g.partitionFor(metadata.TopicIDPartition{}, nil))
	require.Empty(t, g.partitions)
	require.True(t, m.removeIfIdle(g))
}
