package record

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	goldenfiles "github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/version"
)

func TestTheNewestSampleHasEveryKind(t *testing.T) {
	sample, missing := goldenfiles.Sample(t, version.MaxLevel), maps.Clone(formats)
	require.NoError(t, fs.WalkDir(sample, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(path.Dir(name)) != internaltopic.Offsets+"-0" || path.Ext(name) != ".log" {
			return err
		}
		data, err := fs.ReadFile(sample, name)
		for err == nil && len(data) > 0 {
			var b batch.Batch
			if b, data, err = batch.Next(data); err != nil || b.Control() {
				continue
			}
			err = b.Walk(func(stored batch.Record) bool {
				r, err := Decode(stored.Key, stored.Value)
				if require.NoError(t, err); r.Value != nil {
					delete(missing, r.Kind)
				}
				return true
			})
		}
		return err
	}))
	require.Empty(t, slices.Sorted(maps.Keys(missing)), goldenfiles.SampleAdvice)
}
