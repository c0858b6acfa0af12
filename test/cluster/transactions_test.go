package cluster_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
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

// The processor is a consume-transform-produce application: it turns each transfer into a debit and a credit,
// exactly once. It is this test binary, run again with these environment variables, so that it can be killed.
const processorSeeds, processorProtocol = "PROCESSOR_SEEDS", "PROCESSOR_PROTOCOL"

// processorAuthority is set if the cluster has logins, and names the file by which the processor trusts its TLS.
const processorAuthority = "PROCESSOR_AUTHORITY"

// reportError prints every error that reaches the processor, even one that it recovers from, and reports
// whether there was one.
func reportError(err error) bool {
	if err != nil {
		fmt.Fprintln(os.Stderr, "processor:", err)
	}
	return err != nil
}

// txnProtocols names the transaction protocols from before and after KIP-890.
var txnProtocols = []string{"original", "epoch-per-transaction"}

type transfer struct{ ID, From, To, Amount int }

type entry struct {
	Transfer, Account, Amount int
	// Aborted marks entries that are written in a transaction which the processor then aborts.
	Aborted bool
}

func jsonRecord(topic string, key int, value any) *kgo.Record {
	data, _ := json.Marshal(value)
	return &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(key)), Value: data}
}

func runProcessor(seeds []string, protocol string) error {
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.TransactionalID(protocol), kgo.TransactionTimeout(10 * time.Second),
		kgo.ConsumerGroup("processors"), kgo.InstanceID(protocol), kgo.ConsumeTopics("transfers"), kgo.Balancers(kgo.RangeBalancer()),
		kgo.HeartbeatInterval(100 * time.Millisecond), kgo.RebalanceTimeout(10 * time.Second), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.MetadataMaxAge(500 * time.Millisecond), kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}
	if protocol == "original" {
		options = append(options, kgo.MaxVersions(kversion.V3_7_0()))
	}
	var encryption *tls.Config
	if file := os.Getenv(processorAuthority); file != "" {
		authority, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		encryption = &tls.Config{RootCAs: x509.NewCertPool()}
		encryption.RootCAs.AppendCertsFromPEM(authority)
		options = append(options, kgo.SASL(harness.Login(harness.AdminUser, harness.AdminPassword)))
	}
	session, err := kgo.NewGroupTransactSession(append(options, retryRefusedDials(encryption))...)
	if err != nil {
		return err
	}
	defer session.Close()
	for ctx := context.Background(); ; {
		fetches := session.PollRecords(ctx, 20)
		reportError(fetches.Err())
		records := fetches.Records()
		if len(records) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			return err
		}
		aborted := rand.IntN(5) == 0
		var entries []*kgo.Record
		for _, record := range records {
			var t transfer
			if err := json.Unmarshal(record.Value, &t); err != nil {
				return err
			}
			entries = append(entries,
				jsonRecord("entries", t.From, entry{t.ID, t.From, -t.Amount, aborted}), jsonRecord("entries", t.To, entry{t.ID, t.To, t.Amount, aborted}))
		}
		written := !reportError(session.ProduceSync(ctx, entries...).FirstErr())
		if _, err := session.End(ctx, kgo.TransactionEndTry(written && !aborted)); err != nil {
			return err
		}
	}
}

// startProcessor starts a processor, and returns the function that kills it.
func startProcessor(t *testing.T, c *harness.Cluster, protocol string, errorOutput io.Writer) (kill func()) {
	self, err := os.Executable()
	require.NoError(t, err)
	processor := harness.Command(t.Context(), self)
	processor.Env = append(os.Environ(), processorSeeds+"="+c.Bootstrap(), processorProtocol+"="+protocol)
	if c.ClientLogin != nil {
		processor.Env = append(processor.Env, processorAuthority+"="+c.AuthorityFile())
	}
	processor.Stderr = errorOutput
	require.NoError(t, processor.Start())
	kill = sync.OnceFunc(func() { _, _ = processor.Process.Kill(), processor.Wait() })
	t.Cleanup(kill)
	return kill
}

// bank writes transfers for the processors, and checks the committed entries as they appear.
type bank struct {
	t                *testing.T
	client           *kgo.Client
	entries          *topic
	random           *rand.Rand
	transfers        int
	expected, actual map[int]int // balances
	booked           map[entry]bool
}

// everyBrokerCoordinates gives each internal topic three partitions, so that each of three brokers is a
// coordinator.
var everyBrokerCoordinates = map[string]string{"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3"}

func openBank(t *testing.T, c *harness.Cluster) *bank {
	createTopic(t, c, "transfers", 4)
	b := &bank{t: t, random: rand.New(rand.NewPCG(1, 2)), expected: map[int]int{}, entries: createTopic(t, c, "entries", 3)}
	b.rewind()
	return b
}

// rewind makes the next audit start at the first entry.
func (b *bank) rewind() {
	b.actual, b.booked = map[int]int{}, map[entry]bool{}
	b.client = newClient(b.t, b.entries.cluster, kgo.ConsumeTopics("entries"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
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
	return b.client.ProduceSync(testContext(b.t), records...).FirstErr()
}

// audit reads until at most outstanding transfers are not yet booked.
func (b *bank) audit(outstanding int) {
	for ctx := testContext(b.t); len(b.booked) < 2*(b.transfers-outstanding); {
		fetches := b.client.PollFetches(ctx)
		require.NoError(b.t, fetches.Err(), "%d entries of %d transfers are booked", len(b.booked), b.transfers)
		for _, record := range fetches.Records() {
			var e entry
			require.NoError(b.t, json.Unmarshal(record.Value, &e))
			require.False(b.t, e.Aborted, "an aborted entry is visible: %+v", e)
			require.False(b.t, b.booked[e], "an entry is booked twice: %+v", e)
			b.booked[e] = true
			b.actual[e.Account] += e.Amount
		}
	}
}

func TestTransactionsProcessExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Settings: everyBrokerCoordinates})
	b := openBank(t, c)
	processors := []func(){startProcessor(t, c, txnProtocols[0], t.Output()), startProcessor(t, c, txnProtocols[1], t.Output())}
	busy := func() {
		require.NoError(t, b.order(600))
		b.audit(450)
	}
	for i, broker := range c.Brokers() {
		busy()
		require.NoError(t, broker.Kill())
		busy()
		processors[i%2]()
		processors[i%2] = startProcessor(t, c, txnProtocols[i%2], t.Output())
		require.NoError(t, broker.Start(testContext(t)))
	}
	busy()
	require.NoError(t, c.Kill())
	require.NoError(t, c.Start(testContext(t)))
	b.audit(0)
	require.Equal(t, b.expected, b.actual)

	for _, kill := range processors {
		kill()
	}
	b.entries.awaitIdenticalReplicas()
	requireEveryOffsetIsARecordOrAMarker(b.entries)
}

func requireEveryOffsetIsARecordOrAMarker(tp *topic) {
	ends, err := tp.admin.ListEndOffsets(testContext(tp.t), tp.name)
	require.NoError(tp.t, err)
	reader, ctx := newClient(tp.t, tp.cluster, kgo.ConsumeTopics(tp.name), kgo.KeepControlRecords()), testContext(tp.t)
	next, aborted := map[int32]int64{}, 0
	for partition := range tp.partitions {
		for next[partition] < ends[tp.name][partition].Offset {
			fetches := reader.PollFetches(ctx)
			require.NoError(tp.t, fetches.Err())
			for _, record := range fetches.Records() {
				require.Equal(tp.t, next[record.Partition], record.Offset)
				next[record.Partition]++
				aborted += strings.Count(string(record.Value), `"Aborted":true`)
			}
		}
	}
	require.Positive(tp.t, aborted, "read_uncommitted shows aborted records")
}
