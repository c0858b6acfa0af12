package api

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// requestsAt returns a source of Produce requests of a given size, on one broker at that cluster level.
func requestsAt(t *testing.T, level int32) func(size int) *pendingProduce {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: level}}})
	h, quotas := &produceHandler{image: func() *metadata.Image { return image }}, quota.NewManager(time.Second, time.Second)
	return func(size int) *pendingProduce {
		p := h.newPending(&connection{caller: caller{throttling: throttleState{quotas: quotas}}}, &wire.Request{Body: new(kmsg.ProduceRequest), Size: size})
		p.expansion.ctx = t.Context()
		return p
	}
}

// expand does with the meter what decompressing a batch of that size does.
func expand(meter batch.Meter, size int) error {
	for {
		allowed, err := meter.BeforeDecompressing(size)
		if err != nil {
			return err
		}
		if meter.AfterDecompressing(allowed); allowed == size {
			return nil
		}
	}
}

func TestOneRequestDecompressesOnlySoMuch(t *testing.T) {
	for level, want := range map[int32]error{version.LevelMoreQuotas - 1: nil, version.LevelMoreQuotas: errRequestExpands} {
		p := requestsAt(t, level)(100 << 20)
		require.NoError(t, expand(p, batch.MaxDecompressedBytes))
		require.NoError(t, expand(p, batch.MaxDecompressedBytes))
		require.Equal(t, want, expand(p, 1<<10))
	}
}

func TestOnlyHighlyCompressedRequestsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 32 << 20 // a second's worth for one core
		request, cores, began := requestsAt(t, version.LevelMoreQuotas), runtime.GOMAXPROCS(0), time.Now()
		for range 20*cores + 1 {
			require.NoError(t, expand(request(1000), size))
		}
		require.InDelta(t, 10*time.Second, time.Since(began), float64(10*time.Millisecond), "the burst is ten seconds' worth")

		began = time.Now()
		request(0).conn.throttling.quotas.Record(quota.ForExpansion(), 10*cores*size, began)
		require.NoError(t, expand(request(size/usualRatio), size))
		refused, inBurst := request(1000), request(1000)
		require.Equal(t, errNoTurnToExpand, expand(refused, size))
		require.Equal(t, freeExpansion+1000*usualRatio, refused.expansion.spent)
		require.False(t, refused.Ready())
		inBurst.noWait = true
		require.Equal(t, wire.ErrWouldWait, expand(inBurst, size))
		require.Zero(t, time.Since(began))
		refused.Response(t.Context())
		require.Equal(t, 2*time.Second, time.Since(began))
	})
}
