package txn

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gatedController allocates blocks of four IDs. Each call waits for its first ID on blocks.
type gatedController struct {
	blocks chan int64
	absent bool
}

func (c *gatedController) allocate(ctx context.Context) (int64, int32, error) {
	select {
	case first := <-c.blocks:
		return first, 4, nil
	case <-ctx.Done():
		return 0, 0, errors.New("no controller")
	}
}

// newProducerIDs returns a manager that holds the IDs 0 to 3.
func newProducerIDs(t *testing.T) (*ProducerIDManager, *gatedController) {
	controller := &gatedController{blocks: make(chan int64, 1)}
	ids := NewProducerIDManager(controller.allocate, func() bool { return !controller.absent }, func() int64 { return 0 })
	controller.blocks <- 0
	require.NoError(t, ids.Reserve(t.Context()))
	return ids, controller
}

func requireNextIDs(t *testing.T, ids *ProducerIDManager, want ...int64) {
	for _, id := range want {
		got, err := ids.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, id, got)
	}
}

func TestProducerIDsAreHandedOutDuringARefill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids, controller := newProducerIDs(t)
		results := make(chan int64, 2)
		startNext := func() {
			go func() {
				id, err := ids.Next(t.Context())
				assert.NoError(t, err)
				results <- id
			}()
			synctest.Wait()
		}
		requireNextIDs(t, ids, 0, 1)
		startNext() // Half of the block is used, so this call asks the controller.
		requireNextIDs(t, ids, 2, 3)
		startNext() // The block is used up, so this call waits for the first.
		require.Empty(t, results)
		controller.blocks <- 100
		require.ElementsMatch(t, []int64{100, 101}, []int64{<-results, <-results})
	})
}

func TestTheBlockIsUsedUpWhileTheControllerIsUnavailable(t *testing.T) {
	for _, absent := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			ids, controller := newProducerIDs(t)
			controller.absent = absent
			requireNextIDs(t, ids, 0, 1, 2, 3)
			_, err := ids.Next(t.Context())
			require.Error(t, err)
			controller.blocks <- 100
			requireNextIDs(t, ids, 100)
		})
	}
}

func TestABlockBelowTheFloorIsReplaced(t *testing.T) {
	ids, controller := newProducerIDs(t)
	ids.lowest = func() int64 { return 1000 }
	next := func() int64 {
		id, err := ids.Next(t.Context())
		require.NoError(t, err)
		return id
	}
	controller.absent = true
	require.EqualValues(t, 0, next(), "without a controller, producers can still start")
	controller.absent = false
	controller.blocks <- 2000
	require.Equal(t, []int64{2000, 2001}, []int64{next(), next()})
}
