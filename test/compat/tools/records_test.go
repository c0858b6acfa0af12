//go:build compat

package tools_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
)

func console(s *shell) {
	topic := s.Topic(s.t, 1, nil)
	lines := []string{"trace:1 alpha first", "trace:2,hop:3 beta 筏", "trace:4 alpha last"}
	s.pipe(strings.ReplaceAll(strings.Join(lines, "\n"), " ", "\t"), "kafka-console-producer", "--topic", topic,
		"--reader-property", "parse.key=true", "--reader-property", "parse.headers=true")
	consume := func(args ...string) output {
		return s.run("kafka-console-consumer", append(args, "--topic", topic,
			"--formatter-property", "print.key=true", "--formatter-property", "print.headers=true")...)
	}
	consume("--from-beginning", "--max-messages", "3").is(lines...)
	consume("--partition", "0", "--offset", "2", "--max-messages", "1").is(lines[2])
}

func perfTests(s *shell) {
	topic := s.Topic(s.t, 3, nil)
	s.run("kafka-producer-perf-test", "--topic", topic, "--num-records", "20000", "--record-size", "512", "--throughput", "-1").
		has(`20000 records sent, [\d.]+ records/sec .* ms 99\.9th\.`)
	assert.Len(s.t, s.Stored(s.t, topic), 20000)
	s.run("kafka-consumer-perf-test", "--topic", topic, "--num-records", "20000", "--timeout", "100000").
		has(`start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, .*`).
		has(`[^,]+, [^,]+, 9\.7656, [^,]+, 20000, .*`)
}
