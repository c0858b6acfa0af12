package workloads

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
)

const (
	addedLatencyFigure = "added to p99"
	acrossRacksFigure  = "bytes across racks"
	// consumerRack is that of the first broker.
	consumerRack = "rack-1"
	// followerReadTurns is how often each of the two consumers is measured. They take turns, because the
	// machine's speed drifts.
	followerReadTurns = 4
)

var followerReads = Workload{
	Name:         "follower-reads",
	About:        "latency-light in three racks, read in turns from the leaders and from the consumer's own rack",
	Targets:      map[string]string{addedLatencyFigure: "≤ 5", acrossRacksFigure: "< 1"},
	Slow:         true,
	FreshBrokers: 3,
	Settings:     map[string]string{"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"},
	Unstarted:    true,
	run:          measureFollowerReads,
}

// rackReader is a load whose consumer is in consumerRack, whether or not it tells the brokers so.
type rackReader struct {
	generator *load.Generator
	delivered load.Latencies
	// far and all count the bytes of Fetch responses.
	far, all atomic.Int64
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (r *rackReader) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key != kmsg.Fetch.Int16() {
		return
	}
	r.all.Add(int64(e2e.BytesRead))
	if broker.Rack == nil || *broker.Rack != consumerRack {
		r.far.Add(int64(e2e.BytesRead))
	}
}

func (r *rackReader) percentAcrossRacks() float64 {
	return 100 * float64(r.far.Load()) / float64(r.all.Load())
}

func measureFollowerReads(ctx context.Context, t *Trial) error {
	for _, b := range t.Cluster.Brokers() {
		b.Settings["broker.rack"] = fmt.Sprint("rack-", b.ID)
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	fromLeaders, fromRack := new(rackReader), new(rackReader)
	readers := []*rackReader{fromLeaders, fromRack}
	for i, rack := range []string{"", consumerRack} {
		spec := pacedSpec(t.Rate)
		spec.ClientOptions = []kgo.Opt{kgo.Rack(rack), kgo.WithHooks(readers[i])}
		_, generator, err := t.openLoad(ctx, spec, nil)
		if err != nil {
			return err
		}
		defer generator.Close()
		readers[i].generator = generator
	}
	// The first turn of each only warms the brokers.
	limit := load.Limit{Duration: t.Duration / followerReadTurns, Bytes: t.TrialMB * 1e6}
	for turn := range followerReadTurns + 1 {
		for _, r := range readers {
			result, err := r.generator.Run(ctx, limit)
			if err != nil {
				return err
			}
			if turn > 0 {
				r.delivered = append(r.delivered, result.Delivered...)
			}
		}
	}
	slices.Sort(fromLeaders.delivered)
	slices.Sort(fromRack.delivered)
	share := report.Unit{Symbol: "%", Better: report.Lower}
	t.recordPercentiles("from its rack", fromRack.delivered, 99, 50)
	t.recordPercentiles("from the leaders", fromLeaders.delivered, 99, 50)
	t.record(addedLatencyFigure, describing(milliseconds), (fromRack.delivered.Percentile(99)-fromLeaders.delivered.Percentile(99)).Seconds()*1000)
	t.record(acrossRacksFigure, share, fromRack.percentAcrossRacks())
	t.record(acrossRacksFigure+" without client.rack", describing(share), fromLeaders.percentAcrossRacks())
	return nil
}
