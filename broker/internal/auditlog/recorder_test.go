package auditlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// fakeCluster is a controller that can be away, and a broker's disk.
type fakeCluster struct {
	files vfs.FS
	path  string
	logs  *observer.ObservedLogs

	mu       sync.Mutex
	away     bool
	reported []audit.Event
}

func newFakeCluster() *fakeCluster {
	return &fakeCluster{files: memfs.New(1 << 30), path: "/" + FileName}
}

func (c *fakeCluster) setAway(away bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.away = away
}

func (c *fakeCluster) events() []audit.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.reported)
}

// start runs a Recorder until crash is called.
func (c *fakeCluster) start(t *testing.T) (r *Recorder, crash func()) {
	core, logs := observer.New(zap.InfoLevel)
	r, c.logs = NewRecorder(zap.New(core), env.SeededRand(1), true), logs
	r.Attach(Cluster{HasTrail: func() bool { return true }, FS: c.files, Path: c.path, Report: func(_ context.Context, _ audit.Kind, events []audit.Event) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.away {
			return errors.New("no controller")
		}
		c.reported = append(c.reported, events...)
		return nil
	}})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	t.Cleanup(running.Wait)
	return r, func() { cancel(); running.Wait() }
}

func change(name string) []audit.Event {
	return []audit.Event{{Resource: audit.Resource{Type: audit.Group, Name: name}}}
}

func TestAChangeBeginsOnlyOnceItsEventIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster()
		r, crash := c.start(t)
		_, err := r.Begin(t.Context(), audit.Offsets, change("first"))
		require.NoError(t, err)
		require.Len(t, c.events(), 1)
		_, err = vfs.ReadFile(c.files, c.path)
		require.ErrorIs(t, err, fs.ErrNotExist)

		c.setAway(true)
		_, err = r.Begin(t.Context(), audit.Offsets, change("second"))
		require.NoError(t, err)
		crash()
		c.setAway(false)
		c.start(t)
		synctest.Wait()
		require.Len(t, c.events(), 2)
		require.Equal(t, [2]string{"second", audit.Started}, [2]string{c.events()[1].Name, c.events()[1].Outcome})
		_, err = vfs.ReadFile(c.files, c.path)
		require.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestAChangeIsRefusedIfNeitherTheControllerNorTheDiskTakesItsEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster()
		c.away, c.path = true, "/missing/"+FileName
		r, _ := c.start(t)
		_, err := r.Begin(t.Context(), audit.Changes, change("g"))
		require.ErrorIs(t, err, ErrCannotRecord)
		require.ErrorContains(t, err, "the change was not made")
	})
}

func denial(user, host, topic string) audit.Event {
	return audit.Event{Actor: audit.Actor{User: user, Address: host + ":1", Action: "Fetch"}, Resource: audit.Resource{Type: audit.Topic, Name: topic}, Outcome: audit.Denied}
}

func TestRefusalsAreCountedExactlyInFewEvents(t *testing.T) {
	const minutes, perMinute = 3, 3000
	for name, flood := range map[string]struct {
		event   func(int) audit.Event
		most    int
		crowded bool
	}{
		"the same": {event: func(int) audit.Event { return denial("eve", "10.0.0.1", "t") }, most: 1},
		"many topics": {
			event: func(i int) audit.Event { return denial("eve", "10.0.0.1", fmt.Sprint(i)) }, most: maxDistinctPerSource + 1,
		},
		"many addresses": {
			event: func(i int) audit.Event { return denial("eve", fmt.Sprintf("10.0.%d.%d", i/250, i%250), "t") }, most: maxDistinct + maxSources + 1, crowded: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFakeCluster()
				r, _ := c.start(t)
				for i := range minutes * perMinute {
					r.Refuse(flood.event(i))
					if i == perMinute/2 {
						r.Refuse(denial("bob", "10.9.9.9", "orders"))
					}
					time.Sleep(time.Minute / perMinute)
				}
				time.Sleep(3 * countInterval)
				var total int64
				for _, event := range c.events() {
					total += event.Count
				}
				require.EqualValues(t, minutes*perMinute+1, total)
				require.LessOrEqual(t, len(c.events()), minutes*flood.most+2)
				require.Equal(t, len(c.events()), c.logs.Len())
				require.Equal(t, !flood.crowded, slices.ContainsFunc(c.events(), func(e audit.Event) bool { return e.User == "bob" && e.Name == "orders" }))
				r.mu.Lock()
				defer r.mu.Unlock()
				require.Zero(t, r.refusals, "a quiet broker keeps no counts and no timer")
			})
		})
	}
}

func TestRefusalsThatWaitForTheControllerDisplaceNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster()
		c.away = true
		r, crash := c.start(t)
		_, err := r.Begin(t.Context(), audit.Changes, change("g"))
		require.NoError(t, err)
		const refusals = 60 * maxDistinctPerSource
		for i := range refusals {
			r.Refuse(denial("eve", "10.0.0.1", fmt.Sprint(i)))
			time.Sleep(time.Minute / maxDistinctPerSource)
		}
		require.Less(t, r.Stats().Unsent, refusals)
		r.Refuse(denial("bob", "10.0.0.2", "last"))
		crash()
		r.Close()

		c.setAway(false)
		c.start(t)
		synctest.Wait()
		events := c.events()
		require.Equal(t, "g", events[0].Name)
		require.True(t, slices.ContainsFunc(events, func(e audit.Event) bool { return e.Name == "last" }))
	})
}
