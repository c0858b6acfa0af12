package decide

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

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
