//go:build compat

package differential_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/testframing"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// store produces a batch, and returns it as it was stored, or nil if it was refused.
func (s *caseRun) store(topic string, sent []byte) []byte {
	result := s.do(s.produceRequest(topic, 0, sent)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if result.ErrorCode != 0 {
		return nil
	}
	stored := s.do(s.fetchRequest(topic, 0, result.BaseOffset)).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
	clear(stored[:8]) // the base offset
	return stored[:12+binary.BigEndian.Uint32(stored[8:])]
}

// javaReader returns a function that reports whether Kafka's Java code reads a batch. To store it
// uncompressed, Kafka must go through every record with the iterator that its consumers use.
func (s *caseRun) javaReader() func(batch []byte) bool {
	kafka := *s
	kafka.system, kafka.other = s.other, s.system
	kafka.transcript = newTranscript(s.other)
	topic := kafka.ownTopic("reader", "compression.type=uncompressed", "max.message.bytes=10000000")
	return func(batch []byte) bool { return kafka.accepted(kafka.do(kafka.produceRequest(topic, 0, batch))) }
}

func produceFramings(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	const headerSize = 61
	topic, javaReads := s.ownTopic("topic"), func([]byte) bool { return true }
	if s.system.System != harness.Kafka {
		javaReads = s.javaReader()
	}
	for _, c := range testframing.Cases() {
		outcome, stored := "refused", s.store(topic, c.Batch())
		if stored != nil {
			if outcome = "kept"; !bytes.Equal(stored[headerSize:], c.Batch()[headerSize:]) {
				outcome = "recompressed"
			}
			assert.True(s.t, javaReads(stored), "Java reads %s as it is stored", c.Name)
		}
		assert.Equal(s.t, c.Accepted(), stored != nil, "%s accepts %s", s.system.System, c.Name)
		s.record(kmsg.Produce, "framing "+c.Name, outcome)
	}
}

// produceDamagedFramings compares no answers, since each library overlooks other damage. It checks that
// Ikada stores nothing that would stop a Java consumer.
func produceDamagedFramings(s *caseRun) {
	if !s.atHighestVersion() || s.system.System == harness.Kafka {
		return
	}
	topic, javaReads := s.ownTopic("topic", "flush.messages=1000000"), s.javaReader()
	cases := slices.DeleteFunc(slices.Clone(testframing.Cases()), func(c testframing.Case) bool { return !c.Accepted() || c.Size() > 1000 })
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		c := cases[random.IntN(len(cases))]
		c = c.Flipped(random.IntN(8 * c.Size()))
		if stored := s.store(topic, c.Batch()); stored != nil {
			assert.True(s.t, javaReads(stored), "Java reads %s as it is stored", c.Name)
		}
	}
}
