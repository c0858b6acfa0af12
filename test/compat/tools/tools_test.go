//go:build compat

// Package tools_test runs the programs behind Kafka's bin/kafka-*.sh scripts, unchanged, and
// checks both what they print and what they do to the cluster.
package tools_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// classes maps each script to the class that it starts, in org.apache.kafka.tools.
var classes = map[string]string{
	"kafka-broker-api-versions": "BrokerApiVersionsCommand",
	"kafka-cluster":             "ClusterTool",
	"kafka-configs":             "ConfigCommand",
	"kafka-console-consumer":    "consumer.ConsoleConsumer",
	"kafka-console-producer":    "ConsoleProducer",
	"kafka-consumer-groups":     "consumer.group.ConsumerGroupCommand",
	"kafka-consumer-perf-test":  "ConsumerPerformance",
	"kafka-delete-records":      "DeleteRecordsCommand",
	"kafka-get-offsets":         "GetOffsetShell",
	"kafka-leader-election":     "LeaderElectionCommand",
	"kafka-log-dirs":            "LogDirsCommand",
	"kafka-features":            "FeatureCommand",
	"kafka-metadata-quorum":     "MetadataQuorumCommand",
	"kafka-producer-perf-test":  "ProducerPerformance",
	"kafka-reassign-partitions": "reassign.ReassignPartitionsCommand",
	"kafka-streams-groups":      "streams.StreamsGroupCommand",
	"kafka-topics":              "TopicCommand",
	"kafka-transactions":        "TransactionsCommand",

	"kafka-console-share-consumer": "consumer.ConsoleShareConsumer",
	"kafka-share-groups":           "consumer.group.ShareGroupCommand",
}

var scenarios = map[string]func(*shell){
	"api-versions":    brokerAPIVersions,
	"broker-configs":  brokerConfigs,
	"cluster":         cluster,
	"console":         console,
	"delete-records":  deleteRecords,
	"get-offsets":     getOffsets,
	"group-configs":   groupConfigs,
	"group-members":   groupMembers,
	"group-offsets":   groupOffsets,
	"leader-election": leaderElection,
	"log-dirs":        logDirs,
	"loggers":         loggers,
	"features":        features,
	"metadata-quorum": metadataQuorum,
	"perf-tests":      perfTests,
	"quotas":          quotas,
	"reassign":        reassign,
	"streams-groups":  streamsGroups,
	"share-groups":    shareGroups,
	"topic-configs":   topicConfigs,
	"topics":          topics,
	"transactions":    transactions,
}

// jvmSlots bounds the JVMs that run at once.
var jvmSlots = make(chan struct{}, 2)

func TestKafkaToolsWork(t *testing.T) {
	bed := testbed.Start(t, map[string]string{
		"auto.leader.rebalance.enable": "false", "group.initial.rebalance.delay.ms": "0",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
	})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(&shell{t, bed})
		})
	}
}

// shell is where one scenario runs its commands.
type shell struct {
	t *testing.T
	*testbed.Bed
}

// run runs a command that must succeed and returns its standard output.
func (s *shell) run(script string, args ...string) output {
	s.t.Helper()
	return s.pipe("", script, args...)
}

// pipe is run with a standard input.
func (s *shell) pipe(input, script string, args ...string) output {
	s.t.Helper()
	stdout, stderr, err := s.execute(input, script, args)
	require.NoError(s.t, err, "%s %q\n%s%s", script, args, stdout, stderr)
	// Several tools print a failure and still exit with 0.
	require.NotRegexp(s.t, `Exception|ERROR|Error`, stdout+stderr, "%s %q", script, args)
	return tidy(s.t, stdout)
}

// refused runs a command that must fail and returns all that it printed.
func (s *shell) refused(script string, args ...string) output {
	s.t.Helper()
	stdout, stderr, err := s.execute("", script, args)
	require.EqualError(s.t, err, "exit status 1", "%s %q\n%s%s", script, args, stdout, stderr)
	return tidy(s.t, stdout+stderr)
}

// execute puts the bootstrap option first, unless the arguments place it themselves.
func (s *shell) execute(input, script string, args []string) (stdout, stderr string, err error) {
	jvmSlots <- struct{}{}
	defer func() { <-jvmSlots }()
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Timeout)
	defer cancel()
	if !slices.Contains(args, bootstrapOption) {
		args = append([]string{bootstrapOption, s.Bootstrap()}, args...)
	}
	command, err := harness.KafkaTool(ctx, "org.apache.kafka.tools."+classes[script], args...)
	require.NoError(s.t, err)
	var diagnostics strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &diagnostics
	printed, err := command.Output()
	return string(printed), diagnostics.String(), err
}

const bootstrapOption = "--bootstrap-server"

// file returns the path of a new file with the given content.
func (s *shell) file(content string) string {
	path := filepath.Join(s.t.TempDir(), "input.json")
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// output is what a tool printed, without blank lines and with one space between columns.
type output struct {
	t     *testing.T
	lines []string
}

func tidy(t *testing.T, text string) output {
	o := output{t: t}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			o.lines = append(o.lines, strings.Join(words, " "))
		}
	}
	return o
}

// is checks all the lines.
func (o output) is(lines ...string) {
	o.t.Helper()
	assert.Equal(o.t, lines, o.lines)
}

// has checks that a whole line matches a regular expression, given as a format.
func (o output) has(format string, args ...any) output {
	o.t.Helper()
	assert.Regexp(o.t, regexp.MustCompile("(?m)^"+fmt.Sprintf(format, args...)+"$"), strings.Join(o.lines, "\n"))
	return o
}

func (o output) last() string {
	o.t.Helper()
	require.NotEmpty(o.t, o.lines)
	return o.lines[len(o.lines)-1]
}
