package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/notify"
)

const mib = 1 << 20

// slowCache holds values of 1 MiB, each of which takes a second to download.
type slowCache struct {
	cache[string]
	downloads, recycled, woken atomic.Int32
	failure                    error
}

func withCache(t *testing.T, limit int64, test func(*testing.T, *slowCache)) {
	synctest.Test(t, func(t *testing.T) {
		var running sync.WaitGroup
		defer running.Wait()
		c := new(slowCache)
		c.limit, c.entries, c.recycle = limit, map[cacheKey]*entry[string]{}, func(string) { c.recycled.Add(1) }
		c.start = func(download func(context.Context)) bool {
			running.Go(func() { download(t.Context()) })
			return true
		}
		test(t, c)
	})
}

func (c *slowCache) download(name string) download[string] {
	return func(context.Context) (string, int64, error) {
		c.downloads.Add(1)
		time.Sleep(time.Second)
		return name, mib, c.failure
	}
}

func (c *slowCache) fetch(name string) (*entry[string], error) {
	return c.get(waiter{wake: func() { c.woken.Add(1) }}, cacheKey{name: name}, mib, c.download(name))
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAFetchNeverWaitsAndSharesOneDownload(t *testing.T) {
	withCache(t, 4*mib, func(t *testing.T, c *slowCache) {
		for range 3 {
			_, err := c.fetch("a")
			require.ErrorIs(t, err, errPending)
		}
		pass(time.Second)
		e, err := c.fetch("a")
		require.NoError(t, err)
		require.Equal(t, []any{"a", int32(1), int32(1)}, []any{e.value, c.downloads.Load(), c.woken.Load()})
	})
}

func TestWaitingForADownloadIsNotARequestsOwnTime(t *testing.T) {
	withCache(t, 4*mib, func(t *testing.T, c *slowCache) {
		ctx, watch := notify.WithStopwatch(t.Context())
		_, err := c.get(waiter{ctx: ctx}, cacheKey{name: "a"}, mib, c.download("a"))
		require.NoError(t, err)
		pass(time.Millisecond)
		require.Equal(t, time.Millisecond, watch.Lap())
	})
}

func TestAValueThatIsBeingSentCountsAndIsNotRecycled(t *testing.T) {
	withCache(t, mib, func(t *testing.T, c *slowCache) {
		held, err := c.get(waiter{ctx: t.Context()}, cacheKey{name: "a"}, mib, c.download("a"))
		require.NoError(t, err)
		pass(time.Minute)
		_, err = c.fetch("b")
		require.ErrorIs(t, err, errPending)
		pass(time.Minute)
		require.Equal(t, []int32{1, 0}, []int32{c.downloads.Load(), c.recycled.Load()})
		held.Release()
		_, _ = c.fetch("b")
		pass(time.Second)
		require.Equal(t, []int32{2, 1}, []int32{c.downloads.Load(), c.recycled.Load()})
	})
}

func TestMoreReadersThanFitAllGetTheirValuesWithinTheLimit(t *testing.T) {
	withCache(t, 4*mib, func(t *testing.T, c *slowCache) {
		var readers sync.WaitGroup
		for i := range 40 {
			readers.Go(func() {
				e, err := c.fetch(fmt.Sprint(i))
				for ; errors.Is(err, errPending); e, err = c.fetch(fmt.Sprint(i)) {
					assert.LessOrEqual(t, c.size(), int64(4*mib))
					time.Sleep(700 * time.Millisecond)
				}
				assert.Equal(t, fmt.Sprint(i), e.value)
				e.Release()
			})
		}
		readers.Wait()
		require.Equal(t, int32(40), c.downloads.Load(), "nothing is evicted before it has been read")
	})
}

func TestReadAheadLeavesHalfTheCacheToOthers(t *testing.T) {
	withCache(t, 4*mib, func(t *testing.T, c *slowCache) {
		prefetch := func(name string) bool { return c.prefetch(cacheKey{name: name}, mib, 1, c.download(name)) }
		require.Equal(t, []bool{true, true, false}, []bool{prefetch("a"), prefetch("b"), prefetch("c")})
		pass(time.Second + unreadGrace)
		require.True(t, prefetch("c"), "the reader of the others has gone")
	})
}

func TestOneFetchHearsOfAFailedDownloadAndALaterOneRepeatsIt(t *testing.T) {
	withCache(t, 4*mib, func(t *testing.T, c *slowCache) {
		c.failure = ErrDamaged
		_, _ = c.fetch("a")
		pass(time.Second)
		c.failure = nil
		_, err := c.fetch("a")
		require.ErrorIs(t, err, ErrDamaged)
		_, err = c.fetch("a")
		require.ErrorIs(t, err, errPending)
		pass(retryAfter)
		_, _ = c.fetch("a")
		pass(time.Second)
		e, err := c.fetch("a")
		require.NoError(t, err)
		require.Equal(t, []any{"a", int32(2), int32(0)}, []any{e.value, c.downloads.Load(), c.recycled.Load()})
	})
}
