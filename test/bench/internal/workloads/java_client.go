package workloads

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const toolRecordBytes = 1024

// toolJVM is what the tools' scripts pass. The harness's own flags would leave out the optimising compiler.
var toolJVM = []string{"-Xmx512M", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35", "-XX:MaxInlineLevel=15"}

// Each captures the records handled, and then the records per second.
var (
	producerSummary = regexp.MustCompile(`(?m)^(\d+) records sent, ([\d.]+) records/sec .* 99\.9th`)
	// The consumer's last column leaves out the time that joining the group took.
	consumerSummary = regexp.MustCompile(`(?m)^(?:[^,\n]+, ){4}(\d+), (?:[^,\n]+, ){4}([\d.]+)$`)
)

var javaClient = Workload{
	Name:            "java-client",
	About:           "the Java producer and then the Java consumer, with their default settings, 1 KiB records on 12 partitions",
	Targets:         map[string]string{"producer throughput": "≥ 1×"},
	NeedsKafkaTools: true,
	run:             measureJavaClient,
}

func measureJavaClient(ctx context.Context, t *Trial) error {
	topic, err := t.createTopic(ctx, 12, nil)
	if err != nil {
		return err
	}
	// Without a file of payloads, the tool spends most of its time on making random ones.
	payloads, remove, err := t.writeToolFile(strings.Repeat(rand.Text(), toolRecordBytes)[:toolRecordBytes])
	defer remove()
	if err != nil {
		return err
	}
	records := t.TrialMB * 1e6 / 2 / toolRecordBytes
	if err := t.prepareMemory(records * toolRecordBytes); err != nil {
		return err
	}
	err = t.measureTool(ctx, "producer", producerSummary, records, "ProducerPerformance",
		"--topic", topic, "--payload-file", payloads, "--throughput", "-1")
	if err != nil {
		return err
	}
	return t.measureTool(ctx, "consumer", consumerSummary, records, "ConsumerPerformance", "--topic", topic, "--timeout", "60000")
}

// writeToolFile makes a temporary file for a client program to read. The caller calls remove, also after an error.
func (t *Trial) writeToolFile(text string) (path string, remove func(), err error) {
	file, err := os.CreateTemp(t.Dir, "tool-")
	if err != nil {
		return "", func() {}, err
	}
	_, err = file.WriteString(text)
	return file.Name(), func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close())
}

// kafkaTool returns the command that runs one of Kafka's tools against the cluster.
func (t *Trial) kafkaTool(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	classpath, err := harness.KafkaClasspath()
	return harness.Command(ctx, "java", slices.Concat(toolJVM, []string{
		"-Duser.language=en", "-cp", classpath, "org.apache.kafka.tools." + class, "--bootstrap-server", t.Cluster.Bootstrap(),
	}, args)...), err
}

func (t *Trial) measureTool(ctx context.Context, name string, summary *regexp.Regexp, records int64, class string, args ...string) error {
	tool, err := t.kafkaTool(ctx, class, append(args, "--num-records", fmt.Sprint(records))...)
	if err != nil {
		return err
	}
	var output []byte
	spent, err := t.meter(func() (err error) {
		output, err = tool.CombinedOutput()
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", class, err, output)
	}
	match := summary.FindSubmatch(output)
	if match == nil || string(match[1]) != fmt.Sprint(records) {
		return fmt.Errorf("%s does not report %d records:\n%s", class, records, output)
	}
	rate, err := strconv.ParseFloat(string(match[2]), 64)
	gigabytes := float64(records*toolRecordBytes) / 1e9
	t.record(name+" throughput", megabytesPerSecond, rate*toolRecordBytes/1e6)
	t.record(name+": broker CPU", secondsPerGigabyte, spent.brokers.Seconds()/gigabytes)
	t.record(name+": tool CPU", describing(secondsPerGigabyte), (tool.ProcessState.UserTime()+tool.ProcessState.SystemTime()).Seconds()/gigabytes)
	return err
}
