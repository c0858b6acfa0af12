package txn

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestTheAuditTopicTakesNoMarkerForAnEarlierTopicOfItsName(t *testing.T) {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{
		{Cluster: &metadata.Cluster{Level: version.LevelAudit}}, {Topic: &metadata.Topic{ID: metadata.TopicID{1}, Name: internaltopic.Audit}},
	})
	writer := MarkerWriter{Image: func() *metadata.Image { return image }}
	_, err := writer.Append(t.Context(), TopicPartition{Topic: internaltopic.Audit}, batch.Marker{})
	require.ErrorIs(t, err, kerr.UnknownTopicOrPartition)
}
