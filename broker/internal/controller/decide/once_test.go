package decide

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestOnlyAnAdminRequestThatHasTakenEffectIsNotDecidedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		level     int32
		request   uint64
		writes    bool
		refusal   error
		decisions byte
	}{
		"it took effect":     {version.LevelAdminResults, 7, true, nil, 1},
		"it changed nothing": {version.LevelAdminResults, 7, false, nil, 2},
		"it was refused":     {version.LevelAdminResults, 7, true, errors.New("refused"), 2},
		"it has no ID":       {version.LevelAdminResults, 0, true, nil, 2},
		"the level is lower": {version.LevelAdminResults - 1, 7, true, nil, 2},
	} {
		f := newFixtureAt(t, test.level, 0)
		var decisions byte
		var answer []byte
		for range 2 { // Both attempts may be in one batch of the writer.
			err := f.Run(func(d *Draft) (err error) {
				answer, err = Once(d, test.request, func(d *Draft) ([]byte, error) {
					if decisions++; test.writes {
						d.write(metadata.Record{User: &metadata.User{Name: "a"}})
					}
					return []byte{decisions}, test.refusal
				})
				return err
			})
			require.Equal(t, test.refusal, err, name)
		}
		require.Equal(t, []byte{test.decisions}, answer, name)
		require.Equal(t, test.decisions == 1, f.image.AdminResult(test.request) != nil, name)
	}
}

// answerTwice makes two attempts at a request that takes effect, and returns the answer to the second.
func answerTwice(t *testing.T, answer []byte) (repeated []byte, err error) {
	t.Helper()
	f, decisions := newFixtureAt(t, version.LevelAdminResults, 0), 0
	decision := func(d *Draft) ([]byte, error) {
		decisions++
		d.write(metadata.Record{User: &metadata.User{Name: "a"}})
		return answer, nil
	}
	first, err := Once(f.Draft, 7, decision)
	require.NoError(t, err)
	require.True(t, bytes.Equal(answer, first))
	require.LessOrEqual(t, len(f.image.AdminResult(7).Body), 256<<10)
	repeated, err = Once(f.Draft, 7, decision)
	require.Equal(t, 1, decisions)
	return repeated, err
}

func TestARequestWhoseAnswerIsTooLargeToStoreStillTakesEffectOnlyOnce(t *testing.T) {
	answer := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(answer)
	_, err := answerTwice(t, answer)
	require.ErrorContains(t, err, "the request took effect, but its answer was lost and was too large to keep")
	require.False(t, kerr.IsRetriable(err))
}

func TestTheAnswerToAnElectionOfEveryPartitionIsStored(t *testing.T) {
	refusals, random := make([]*kafkaerr.Error, maxReassignedPartitions), rand.New(rand.NewPCG(1, 2))
	for i := range refusals {
		if random.IntN(3) > 0 { // One broker of three has restarted.
			refusals[i] = kafkaerr.New(kerr.ElectionNotNeeded, "the preferred replica leads")
		}
	}
	answer, err := frame.Marshal(0, refusals)
	require.NoError(t, err)
	repeated, err := answerTwice(t, answer)
	require.NoError(t, err)
	require.True(t, bytes.Equal(answer, repeated))
}
