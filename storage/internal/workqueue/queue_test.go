package workqueue

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestRequestsDuringARunShareTheNextOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error)
		q := New(4, func(string) error { return <-results })
		var answers []error
		done := func(err error) { answers = append(answers, err) }
		q.Submit("a", done)
		synctest.Wait()
		q.SubmitIfAbsent("a")
		q.Submit("a", done)
		q.Submit("a", done)

		first, second := errors.New("first"), errors.New("second")
		results <- first
		synctest.Wait()
		require.Equal(t, []error{first}, answers, "a run answers only the requests from before it began")
		results <- second
		q.Wait()
		require.Equal(t, []error{first, second, second}, answers)
		require.Zero(t, q.Len())
	})
}

// The bubble fails the test if a worker outlives the work.
func TestWorkersAreBoundedAndExitWhenIdle(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		release := make(chan struct{})
		q := New(3, func(int) error {
			started.Add(1)
			<-release
			return nil
		})
		for key := range 10 {
			q.SubmitIfAbsent(key)
			q.SubmitIfAbsent(key)
		}
		synctest.Wait()
		require.Equal(t, [2]int{3, 10}, [2]int{int(started.Load()), q.Len()})
		close(release)
		q.Wait()
		require.EqualValues(t, 10, started.Load())
	})
}

func TestAKeyThatIsSubmittedAgainGoesToTheBack(t *testing.T) {
	t.Parallel()
	var order []string
	q := New(1, func(key string) error {
		order = append(order, key)
		return nil
	})
	q.Submit("busy", func(error) {
		q.Submit("busy", nil)
		q.Submit("other", nil)
	})
	q.Wait()
	require.Equal(t, []string{"busy", "other", "busy"}, order)
}
