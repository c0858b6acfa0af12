//go:build compat

package clients_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// rackConsumer is a consumer in the rack of a follower, with what has been written for it.
type rackConsumer struct {
	*consumer
	bed      *testbed.Bed
	topic    string
	producer *kgo.Client
	sent     []drivers.Record
	near     *harness.Broker
}

// bytesServed reads from a broker's metrics how much of the topic it has sent to consumers since its start.
func (r *rackConsumer) bytesServed(t *testing.T, b *harness.Broker) float64 {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.HTTPAddr+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	found := regexp.MustCompile(`ikada_topic_read_bytes_total\{topic="` + r.topic + `"\} (.*)`).FindSubmatch(page)
	if found == nil {
		return 0
	}
	served, err := strconv.ParseFloat(string(found[1]), 64)
	require.NoError(t, err)
	return served
}

// write writes a few records.
func (r *rackConsumer) write(t *testing.T) {
	for range 5 {
		record, err := r.producer.ProduceSync(t.Context(), kgo.StringRecord(*numbered(len(r.sent)).Value)).First()
		require.NoError(t, err)
		r.sent = append(r.sent, drivers.FromFranz(record))
	}
}

// pass writes a few records, and waits until the consumer has had each record once.
func (r *rackConsumer) pass(t *testing.T) {
	r.write(t)
	r.expect(t, r.sent)
}

// shareAcrossRacks passes records, and returns the share of their bytes that brokers in other racks have served.
func (r *rackConsumer) shareAcrossRacks(t *testing.T) float64 {
	served := func() (far, all float64) {
		for _, b := range r.bed.Brokers() {
			all += r.bytesServed(t, b)
		}
		return all - r.bytesServed(t, r.near), all
	}
	farBefore, allBefore := served()
	r.pass(t)
	far, all := served()
	return (far - farBefore) / (all - allBefore)
}

func (r *rackConsumer) awaitReturnToRack(t *testing.T) {
	for tries := 0; r.shareAcrossRacks(t) >= 0.01; tries++ {
		require.Less(t, tries, 200, "the consumer does not return to its rack")
	}
}

func TestConsumersReadInTheirRackAndOutliveThatBroker(t *testing.T) {
	if testbed.System() != harness.Ikada {
		t.Skip("the bytes are counted by Ikada's metrics")
	}
	// Spring adds nothing to the Java client here.
	for _, library := range slices.DeleteFunc(slices.Clone(libraries), func(l library) bool { return l.name == "spring-kafka" }) {
		t.Run(library.name, func(t *testing.T) {
			t.Parallel()
			bed := &testbed.Bed{Cluster: harness.Prepare(t, harness.Options{})}
			for _, b := range bed.Brokers() {
				b.Settings["broker.rack"] = fmt.Sprint("rack-", b.ID)
			}
			require.NoError(t, bed.Start(t.Context()))
			bed.Admin = kadm.NewClient(bed.Client(t))
			c := client{bed, library.start(t), drivers.ClassicProtocol}
			job := c.job(bed.Topic(t, 1, nil))
			inSync := func() (leader int32) {
				testbed.Eventually(t, func(check *assert.CollectT) {
					topics, err := bed.Admin.ListTopics(t.Context(), job.Topic)
					require.NoError(check, err)
					leader = topics[job.Topic].Partitions[0].Leader
					assert.Len(check, topics[job.Topic].Partitions[0].ISR, 3)
				})
				return leader
			}
			near := bed.Broker(inSync()%3 + 1)
			job.Rack = near.Settings["broker.rack"]
			producer := bed.Client(t, kgo.DefaultProduceTopic(job.Topic), kgo.ProducerBatchCompression(kgo.NoCompression())) // KafkaJS lacks Snappy.
			r := &rackConsumer{c.consume(t, job), bed, job.Topic, producer, nil, near}
			require.Less(t, r.shareAcrossRacks(t), 0.01)

			if library.name == "kafkajs" {
				return // It keeps to a follower that has failed for up to five minutes, even once that is back.
			}
			// Debian's kcat has a librdkafka before 2.1.0, which waits up to five minutes for its follower to return.
			passWithoutFollower := r.pass
			if library.name == "kcat" {
				passWithoutFollower = r.write
			}

			// The follower stands still with the consumer's fetch, and falls out of the ISR.
			require.NoError(t, near.Pause())
			passWithoutFollower(t)
			require.NoError(t, near.Resume())
			inSync()
			r.awaitReturnToRack(t)

			require.NoError(t, near.Kill())
			passWithoutFollower(t)
			require.NoError(t, near.Start(t.Context()))
			inSync()
			r.awaitReturnToRack(t)
		})
	}
}
