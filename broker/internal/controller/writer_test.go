package controller

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestTheWriterBatchesWhatIsQueuedAndDropsRefusedRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped, lost, refused := make(chan struct{}), errors.New("leadership lost"), errors.New("refused")
		var entries [][]metadata.Record
		w := &writer{
			queue: make(chan job), stopped: stopped,
			begin: func() *Draft { return &Draft{image: metadata.NewImage()} },
			commit: func(_ context.Context, _ uint64, records []metadata.Record) (uint64, error) {
				if entries = append(entries, records); len(entries) > 1 {
					return 0, lost
				}
				return 7, nil
			},
		}
		var tasks sync.WaitGroup
		for _, verdict := range []error{nil, refused, nil} {
			tasks.Go(func() {
				got, err := w.submit(t.Context(), func(d *Draft) error {
					d.write(metadata.Record{Broker: &metadata.Broker{ID: unusedID(d.image)}})
					return verdict
				})
				assert.NoError(t, err)
				assert.Equal(t, outcome{verdict, 7}, got)
			})
			synctest.Wait()
		}
		tasks.Go(func() {
			defer close(stopped)
			assert.Equal(t, lost, w.run(t.Context()))
		})
		synctest.Wait()
		require.Equal(t, [][]metadata.Record{{{Broker: &metadata.Broker{ID: 1}}, {Broker: &metadata.Broker{ID: 2}}}}, entries)

		_, err := w.submit(t.Context(), func(*Draft) error { return nil })
		require.Error(t, err, "nobody is told of an outcome that did not commit")
		tasks.Wait()
	})
}
