package integration_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/tests3"
)

func newTieringOnS3(t *testing.T, brokers int32) (tiering, *tests3.Server) {
	server, settings := tests3.Start(t), tieringSettings(t)
	for key, value := range server.Settings("p") {
		settings = append(settings, key+"="+value)
	}
	c := tiering{adminClient: newCluster(t, brokers, settings...).adminClient()}
	c.createTiered("local.retention.ms=1")
	return c, server
}

func (c tiering) awaitHealth(healthy bool) {
	c.t.Helper()
	c.awaitStatus("health follows the store", func(s admin.Status) bool { return (len(s.Problems()) == 0) == healthy })
}

func TestAStoreThatHangsHoldsUpNeitherProducersNorLocalReads(t *testing.T) {
	t.Parallel()
	c, server := newTieringOnS3(t, 1)
	c.createTopic("local", 1)
	c.writeValues("t", padded(0, 20)...)
	c.awaitOffloaded(20)
	server.Set(tests3.Faults{Hang: true})
	c.stop(1)
	c.start(1)
	c.writeValues("t", padded(20, 40)...)
	c.writeValues("local", "here")
	c.awaitHealth(false)

	conn, request := c.dial(1), fetchRequest("t", 0)
	request.Topics, request.MaxWaitMillis = append(request.Topics, fetchRequest("local", 0).Topics...), int32(10*testTimeout/time.Millisecond)
	answers := conn.fetch(request)
	requireCode(t, nil, answers[0].ErrorCode)
	require.Empty(t, answers[0].RecordBatches)
	require.Equal(t, []string{"here"}, valuesIn(t, answers[1].RecordBatches))
	require.Len(t, visibleFrom(conn, 20, 40, 1), 20)
	require.Equal(t, int64(0), conn.listOffset(7, "t", earliestOffset).Offset)
	newest := conn.listOffset(7, "t", maxTimestampOffset)
	require.Equal(t, newest, conn.listOffset(7, "t", newest.Timestamp), "neither lookup needs the store")
	c.awaitOffloaded(20)

	server.Set(tests3.Faults{})
	require.Equal(t, padded(0, 40), c.committedValues("t", 40))
	c.awaitOffloaded(40)
	c.awaitHealth(true)
}

func TestABadDownloadNeverReachesAConsumer(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]tests3.Faults{"short": {Short: true}, "damaged": {Damage: true}, "throttled": {Throttle: true}, "down": {Down: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, server := newTieringOnS3(t, 1)
			c.writeValues("t", padded(0, 10)...)
			c.awaitOffloaded(10)
			faults.Only = func(r *http.Request) bool { return tests3.IsDownload(r) && strings.HasSuffix(r.URL.Path, ".log") }
			server.Set(faults)
			conn, request := c.dial(1), fetchRequest("t", 0)
			request.MaxWaitMillis = 200
			eventually.True(t, "the fetch fails", func() bool {
				answer := conn.fetch(request)[0]
				require.Empty(t, answer.RecordBatches)
				return answer.ErrorCode == kerr.KafkaStorageError.Code
			})
			c.awaitHealth(false)
			server.Set(tests3.Faults{})
			require.Equal(t, padded(0, 10), c.committedValues("t", 10))
		})
	}
}

func TestLeadersThatDieDuringUploadsLeaveNoGapAndNoOrphan(t *testing.T) {
	t.Parallel()
	c, server := newTieringOnS3(t, 3)
	for round := range 3 {
		// The segments arrive, and the manifest that would name them does not.
		var refused atomic.Bool
		server.Set(tests3.Faults{Down: true, Only: func(r *http.Request) bool {
			isManifest := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".manifest")
			refused.CompareAndSwap(false, isManifest)
			return isManifest
		}})
		c.writeValues("t", padded(10*round, 10*round+10)...)
		eventually.True(t, "an upload fails", refused.Load)
		leader := c.partitions("t")[0].Leader
		c.kill(leader)
		server.Set(tests3.Faults{})
		c.start(leader)
		c.awaitOffloaded(int64(10*round + 10))
	}
	require.Equal(t, padded(0, 30), c.committedValues("t", 30))
	eventually.True(t, "the store has each record once", func() bool {
		var stored []string
		for _, key := range server.Keys("p/topics/") {
			if strings.HasSuffix(key, ".log") {
				stored = append(stored, valuesIn(t, server.Object(key))...)
			}
		}
		return slices.Equal(slices.Sorted(slices.Values(stored)), slices.Sorted(slices.Values(padded(0, 30))))
	})

	t.Log("An idle cluster falls silent, also across a change of leader.")
	awaitSilence := func() (requests int64) {
		eventually.True(t, "no request arrives for three intervals", func() bool {
			requests = server.Requests()
			time.Sleep(1200 * time.Millisecond)
			return server.Requests() == requests
		})
		return requests
	}
	awaitSilence()
	var partitionRequests atomic.Int32
	server.Set(tests3.Faults{Only: func(r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/topics/") {
			partitionRequests.Add(1)
		}
		return false
	}})
	leader := c.partitions("t")[0].Leader
	c.stop(leader)
	c.start(leader)
	awaitSilence()
	require.Zero(t, partitionRequests.Load())
}

func TestAStoreThatRefusesDeletionsStillGetsNewRecords(t *testing.T) {
	t.Parallel()
	c, server := newTieringOnS3(t, 1)
	var refused atomic.Int32
	server.Set(tests3.Faults{
		Only: func(r *http.Request) bool { return r.Method == http.MethodDelete || r.URL.Query().Has("delete") },
		Handler: func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			refused.Add(1)
			tests3.Refuse(w, http.StatusForbidden, "AccessDenied", "Access Denied")
		},
	})
	for round := range 5 {
		before := refused.Load()
		c.writeValues("t", padded(5*round, 5*round+5)...)
		c.awaitOffloaded(int64(5*round + 5))
		eventually.True(t, "a deletion is refused", func() bool { return round < 2 || refused.Load() > before+1 })
	}
	c.awaitHealth(false)
	server.Set(tests3.Faults{})
	c.awaitHealth(true)
}

func TestAPartitionWhoseEarlierStoreIsLostGoesOnWithTheNewOne(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=1")
	c.writeValues("t", padded(0, 10)...)
	c.awaitOffloaded(10)
	c.stop(1)
	require.NoError(t, os.RemoveAll(c.dir))
	c.settings[1]["cluster.remote.url"] = "file://" + t.TempDir()
	c.start(1)
	c.writeValues("t", padded(10, 20)...)
	c.awaitOffloaded(20)
	c.awaitHealth(false)
	c.awaitListed(earliestOffset, 0, 0)
	require.NoError(t, c.deleteBefore("t", 10))
	c.awaitNothingInherited()
	require.Equal(t, padded(10, 20), c.committedValues("t", 10))
}
