package workqueue

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestAJobWaitsOnlyForEarlierJobsOfItsKey(t *testing.T) {
	var s Sequencer[string]
	var started []string
	finish := map[string]func(){}
	for _, name := range []string{"a1", "a2", "b1", "a3"} {
		s.Submit(name[:1], func(done func()) { started, finish[name] = append(started, name), done })
	}
	require.Equal(t, []string{"a1", "b1"}, started)
	idle := s.Idle("a")
	finish["a1"]()
	finish["a2"]()
	require.Equal(t, []string{"a1", "b1", "a2", "a3"}, started)
	select {
	case <-idle:
		t.Fatal("a3 is still running")
	default:
	}
	finish["a3"]()
	<-idle
	require.Nil(t, s.Idle("a"))
	require.NotNil(t, s.Idle("b"))
}

func TestAPoolRunsEveryTaskButOnlyItsLimitAtOnce(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var owner sync.WaitGroup
		var started atomic.Int32
		pool, gate := NewPool(3, &owner), make(chan struct{})
		for range 10 {
			pool.Submit(func() { started.Add(1); <-gate })
		}
		synctest.Wait()
		require.EqualValues(t, 3, started.Load())
		close(gate)
		owner.Wait()
		require.EqualValues(t, 10, started.Load())
	})
}
