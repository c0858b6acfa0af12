package link

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/metadata"
)

// emptyCluster has no link, and never changes.
type emptyCluster struct{}

func (emptyCluster) Image() *metadata.Image   { return metadata.NewImage() }
func (emptyCluster) Changed() <-chan struct{} { return nil }
func (emptyCluster) ControllerID() int32      { return metadata.NoBroker }

func TestARunnerThatCannotStopIsGivenUpWithItsDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		descriptors := fdbudget.Alone(1024)
		before := descriptors.Shares().Clients
		s := New(Options{Cluster: emptyCluster{}, Descriptors: descriptors})
		stuck := &runner{link: &metadata.Link{Name: "a", Source: []string{"seed:9092"}}, fetching: &source{}, source: &source{}, stopped: make(chan struct{})}
		stuck.ctx, stuck.cancel = context.WithCancel(t.Context())
		stuck.fetching.brokers.Store(3)
		s.setRunner("a", stuck)
		s.reserveDescriptors()
		require.Equal(t, before-4*connectionsPerAddress/2, descriptors.Shares().Clients)

		go s.Run(t.Context())
		synctest.Wait()
		require.Error(t, stuck.ctx.Err())
		require.Same(t, stuck, s.runner("a"))
		time.Sleep(runnerPatience + time.Millisecond)
		require.Nil(t, s.runner("a"))
		require.Equal(t, before, descriptors.Shares().Clients)
	})
}
