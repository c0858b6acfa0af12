//go:build compat

package differential_test

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The cases in this file go to each limit on a length, and one past it. Text is tried with characters of one byte, of
// several, and of two UTF-16 units, because Kafka counts some lengths in bytes and others as Java's strings do.

func commitAtTheLimits(s *caseRun) {
	s = s.onCoordinator()
	m := classicMember{group: s.named("group"), generation: -1}
	for _, c := range []struct {
		character string
		most      int
	}{{"m", 4096}, {"é", 4096}, {"語", 4096}, {"😀", 2048}} {
		for _, count := range []int{c.most, c.most + 1} {
			s.check(fmt.Sprint("metadata of ", count, " times ", c.character),
				s.commitRequest(m, sharedTopic, 0, func(p *commitPartition) { p.Metadata = new(strings.Repeat(c.character, count)) }))
		}
		s.check("long metadata", s.offsetFetchRequest(m.group, ""))
	}
	for _, size := range []int{4096, 4097} {
		id := m.group + strings.Repeat("g", size-len(m.group))
		s.check(fmt.Sprint("group ID of ", size, " bytes"), s.commitRequest(m.in(id), sharedTopic, 0))
	}
}

func produceAtTheLimits(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	for _, codec := range []string{"", "gzip"} {
		records := batch{times: []int64{1}, padding: 500, codec: codec}.encode()
		for _, spare := range []int{0, -1} {
			topic := s.ownTopic(fmt.Sprint(codec, spare), fmt.Sprint("max.message.bytes=", len(records)+spare))
			s.check(fmt.Sprint("batch with ", spare, " bytes to spare"), s.produceRequest(topic, 0, records))
		}
	}
	small := s.ownTopic("small", "segment.bytes=1048576", "max.message.bytes=2000000")
	s.check("batch larger than a segment", s.produceRequest(small, 0, batch{times: []int64{1}, padding: 1 << 20}.encode()))
}

func createAtTheLimits(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	check := func(label string, topic newTopic) {
		response := s.do(with(createRequest(topic), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
		s.record(s.api, label, errorName(response.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode))
	}
	check("name of 249 characters", sized(strings.Repeat("n", 249), 1, 1))
	check("name of 250 characters", sized(strings.Repeat("n", 250), 1, 1))
	check("name beyond ASCII", sized("é", 1, 1))
	check("setting of 32767 bytes", withConfigs(sized(s.named("topic"), 1, 1), "retention.ms="+strings.Repeat("0", math.MaxInt16)))
}

func initAtTheLimits(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	s = s.on(s.system.transactionCoordinator)
	for _, character := range []string{"t", "語"} {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = new(strings.Repeat(character, math.MaxInt16/len(character))), 60_000
		s.check("longest transactional ID", request)
	}
}
