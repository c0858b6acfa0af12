package controller

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

func TestTheWriterBatchesWhatIsQueuedAndDropsRefusedRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped, lost, refused := make(chan struct{}), errors.New("leadership lost"), errors.New("refused")
		var entries [][]metadata.Record
		w := &writer{
			queue: make(chan job), stopped: stopped,
			begin: func() *decide.Draft { return decide.NewDraft(decide.Inputs{Image: metadata.NewImage()}) },
			commit: func(_ context.Context, _ uint64, records []metadata.Record) (uint64, error) {
				if entries = append(entries, records); len(entries) > 1 {
					return 0, lost
				}
				return 7, nil
			},
		}
		var tasks sync.WaitGroup
		for i, verdict := range []error{nil, refused, nil} {
			tasks.Go(func() {
				got, err := w.submit(t.Context(), func(d *decide.Draft) error {
					broker := metadata.Broker{ID: metadata.NoBroker, Node: nodeOf(int32(i))}
					_, err := decide.Register(d, decide.RegisterRequest{Registration: decide.Registration{Broker: broker}})
					assert.NoError(t, err)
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
		// Each registration takes the next free ID, so the refused one has left no trace.
		require.Equal(t, [][]metadata.Record{{
			{Broker: &metadata.Broker{ID: 1, Node: nodeOf(0), Epoch: 1}}, {Broker: &metadata.Broker{ID: 2, Node: nodeOf(2), Epoch: 1}},
		}}, entries)

		_, err := w.submit(t.Context(), func(*decide.Draft) error { return nil })
		require.Error(t, err, "nobody is told of an outcome that did not commit")
		tasks.Wait()
	})
}

// A caller prepares a leadership transfer and then submits its decision. On an older draft the decision
// would find no prepared transfer and do nothing, which left reassignments unfinished for good.
func TestADecisionRunsOnADraftThatBeganAfterItWasSubmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drafts, resume := 0, make(chan struct{})
		w := &writer{
			queue: make(chan job),
			begin: func() *decide.Draft {
				drafts++
				<-resume
				return decide.NewDraft(decide.Inputs{Image: metadata.NewImage()})
			},
			commit: func(_ context.Context, base uint64, _ []metadata.Record) (uint64, error) { return base, nil },
		}
		go func() { _ = w.run(t.Context()) }()
		var ranOn [2]int
		for i := range ranOn {
			go func() {
				_, _ = w.submit(t.Context(), func(*decide.Draft) error { ranOn[i] = drafts; return nil })
			}()
			synctest.Wait()
		}
		close(resume)
		synctest.Wait()
		require.Equal(t, [2]int{1, 2}, ranOn)
	})
}
