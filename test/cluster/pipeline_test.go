package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// The teller is the application: it turns each transfer into a debit and a credit, exactly once.
// It is this test binary, run again with these variables, so that it can be killed.
const tellerSeeds, tellerFlow = "TELLER_SEEDS", "TELLER_FLOW"

func TestMain(m *testing.M) {
	if seeds := os.Getenv(tellerSeeds); seeds != "" {
		for { // as under a supervisor
			complain(runTeller(strings.Split(seeds, ","), os.Getenv(tellerFlow)))
		}
	}
	m.Run()
}

// complain prints every error that reaches the teller, even one that it gets over.
func complain(err error) bool {
	if err != nil {
		fmt.Fprintln(os.Stderr, "teller:", err)
	}
	return err != nil
}

var tellerFlows = []string{"original", "epoch-per-transaction"}

type transfer struct{ ID, From, To, Amount int }

type entry struct {
	Transfer, Account, Amount int
	// Doomed entries are written in transactions that the teller then aborts.
	Doomed bool
}

func jsonRecord(topic string, key int, value any) *kgo.Record {
	data, _ := json.Marshal(value)
	return &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(key)), Value: data}
}

func runTeller(seeds []string, flow string) error {
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.TransactionalID(flow), kgo.TransactionTimeout(10 * time.Second),
		kgo.ConsumerGroup("tellers"), kgo.InstanceID(flow), kgo.ConsumeTopics("transfers"), kgo.Balancers(kgo.RangeBalancer()),
		kgo.HeartbeatInterval(100 * time.Millisecond), kgo.RebalanceTimeout(10 * time.Second), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.MetadataMaxAge(500 * time.Millisecond), kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}
	if flow == "original" {
		options = append(options, kgo.MaxVersions(kversion.V3_7_0()))
	}
	session, err := kgo.NewGroupTransactSession(options...)
	if err != nil {
		return err
	}
	defer session.Close()
	for ctx := context.Background(); ; {
		fetches := session.PollRecords(ctx, 20)
		complain(fetches.Err())
		records := fetches.Records()
		if len(records) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			return err
		}
		doomed := rand.IntN(5) == 0
		var entries []*kgo.Record
		for _, record := range records {
			var t transfer
			if err := json.Unmarshal(record.Value, &t); err != nil {
				return err
			}
			entries = append(entries,
				jsonRecord("entries", t.From, entry{t.ID, t.From, -t.Amount, doomed}), jsonRecord("entries", t.To, entry{t.ID, t.To, t.Amount, doomed}))
		}
		written := !complain(session.ProduceSync(ctx, entries...).FirstErr())
		if _, err := session.End(ctx, kgo.TransactionEndTry(written && !doomed)); err != nil {
			return err
		}
	}
}

// startTeller returns the function that kills it.
func startTeller(t *testing.T, c *harness.Cluster, flow string, complaints io.Writer) (kill func()) {
	self, err := os.Executable()
	require.NoError(t, err)
	teller := harness.Command(t.Context(), self)
	teller.Env = append(os.Environ(), tellerSeeds+"="+c.Bootstrap(), tellerFlow+"="+flow)
	teller.Stderr = complaints
	require.NoError(t, teller.Start())
	kill = sync.OnceFunc(func() { _, _ = teller.Process.Kill(), teller.Wait() })
	t.Cleanup(kill)
	return kill
}

// bank feeds transfers in, and audits the committed entries as they appear.
type bank struct {
	t                *testing.T
	client           *kgo.Client
	entries          *topic
	random           *rand.Rand
	transfers        int
	expected, actual map[int]int // balances
	booked           map[entry]bool
}

// Three partitions of each internal topic make every broker a coordinator.
var allCoordinate = map[string]string{"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3"}

func openBank(t *testing.T, c *harness.Cluster) *bank {
	createTopic(t, c, "transfers", 4)
	return &bank{
		t: t, random: rand.New(rand.NewPCG(1, 2)), expected: map[int]int{}, actual: map[int]int{}, booked: map[entry]bool{},
		entries: createTopic(t, c, "entries", 3),
		client:  newClient(t, c, kgo.ConsumeTopics("entries"), kgo.FetchIsolationLevel(kgo.ReadCommitted())),
	}
}

func (b *bank) order(count int) error {
	var records []*kgo.Record
	for range count {
		t := transfer{b.transfers, b.random.IntN(20), b.random.IntN(20), 1 + b.random.IntN(1000)}
		b.expected[t.From] -= t.Amount
		b.expected[t.To] += t.Amount
		b.transfers++
		records = append(records, jsonRecord("transfers", t.ID, t))
	}
	return b.client.ProduceSync(patient(b.t), records...).FirstErr()
}

// audit reads until at most outstanding transfers are not yet booked.
func (b *bank) audit(outstanding int) {
	for ctx := patient(b.t); len(b.booked) < 2*(b.transfers-outstanding); {
		fetches := b.client.PollFetches(ctx)
		require.NoError(b.t, fetches.Err(), "%d entries of %d transfers are booked", len(b.booked), b.transfers)
		for _, record := range fetches.Records() {
			var e entry
			require.NoError(b.t, json.Unmarshal(record.Value, &e))
			require.False(b.t, e.Doomed, "an aborted entry is visible: %+v", e)
			require.False(b.t, b.booked[e], "an entry is booked twice: %+v", e)
			b.booked[e] = true
			b.actual[e.Account] += e.Amount
		}
	}
}

func TestMoneyIsMovedExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Settings: allCoordinate})
	b := openBank(t, c)
	tellers := []func(){startTeller(t, c, tellerFlows[0], t.Output()), startTeller(t, c, tellerFlows[1], t.Output())}
	busy := func() {
		require.NoError(t, b.order(600))
		b.audit(450)
	}
	for i, broker := range c.Brokers() {
		busy()
		require.NoError(t, broker.Kill())
		busy()
		tellers[i%2]()
		tellers[i%2] = startTeller(t, c, tellerFlows[i%2], t.Output())
		require.NoError(t, broker.Start(patient(t)))
	}
	busy()
	require.NoError(t, c.Kill())
	require.NoError(t, c.Start(patient(t)))
	b.audit(0)
	require.Equal(t, b.expected, b.actual)

	for _, kill := range tellers {
		kill()
	}
	b.entries.awaitIdenticalReplicas()
	requireEveryOffsetIsARecordOrAMarker(b.entries)
}

func requireEveryOffsetIsARecordOrAMarker(tp *topic) {
	ends, err := tp.admin.ListEndOffsets(patient(tp.t), tp.name)
	require.NoError(tp.t, err)
	reader, ctx := newClient(tp.t, tp.cluster, kgo.ConsumeTopics(tp.name), kgo.KeepControlRecords()), patient(tp.t)
	next, doomed := map[int32]int64{}, 0
	for partition := range tp.partitions {
		for next[partition] < ends[tp.name][partition].Offset {
			fetches := reader.PollFetches(ctx)
			require.NoError(tp.t, fetches.Err())
			for _, record := range fetches.Records() {
				require.Equal(tp.t, next[record.Partition], record.Offset)
				next[record.Partition]++
				doomed += strings.Count(string(record.Value), `"Doomed":true`)
			}
		}
	}
	require.Positive(tp.t, doomed, "read_uncommitted shows aborted records")
}
