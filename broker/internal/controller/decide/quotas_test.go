package decide

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func userEntity(name any) metadata.QuotaEntity {
	return metadata.QuotaEntity{User: metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: fmt.Sprint(name)}}
}

func TestQuotasAreWrittenOnlyFromTheirLevelAndUpToTheirLimit(t *testing.T) {
	f, one, none := newFixture(t, 1), new(int64(1)), new(int64)
	var request AlterQuotasRequest
	for i := range maxQuotas + 1 {
		request.Changes = append(request.Changes, QuotaChange{Entity: userEntity(i), Produce: one})
	}
	_, err := AlterQuotas(f.Draft, request)
	require.ErrorContains(t, err, "finalize")
	f.write(metadata.Record{Cluster: &metadata.Cluster{ID: "k", Level: version.LevelQuotas}})
	_, err = AlterQuotas(f.Draft, AlterQuotasRequest{request.Changes, true})
	require.NoError(t, err)
	require.Zero(t, f.image.QuotaCount())

	refusals, err := AlterQuotas(f.Draft, request)
	require.NoError(t, err)
	require.ErrorIs(t, refusals[maxQuotas], kerr.PolicyViolation)
	require.Equal(t, maxQuotas, f.image.QuotaCount())

	refusals, err = AlterQuotas(f.Draft, AlterQuotasRequest{Changes: []QuotaChange{
		{Entity: userEntity(0), Fetch: one}, {Entity: userEntity(1), Produce: none}, {Entity: userEntity("new"), Fetch: one},
	}})
	require.NoError(t, err)
	require.Equal(t, make([]*kafkaerr.Error, 3), refusals)
	require.Equal(t, &metadata.Quota{Entity: userEntity(0), Produce: 1, Fetch: 1}, f.image.Quota(userEntity(0)))
	require.Nil(t, f.image.Quota(userEntity(1)))
}

func TestAChangeTellsARemovalFromNoChangeAfterItsJourneyToTheController(t *testing.T) {
	for _, sent := range []QuotaChange{{}, changeTo(metadata.Quota{}), changeTo(metadata.Quota{Request: 0.1, Mutation: 1e300, Connection: 1})} {
		var stream bytes.Buffer
		var received QuotaChange
		require.NoError(t, frame.Write(&stream, sent))
		require.NoError(t, frame.Read(&stream, frame.MaxBytes, &received))
		require.Equal(t, sent, received)
	}
}
