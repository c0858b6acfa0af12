package workloads

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const stallPartitions = 12

// A stallClient is a program that produces steadily to every partition, and prints a line for each acknowledgement.
type stallClient struct {
	name string
	// tuned has the settings that the manual gives for a quick failover.
	tuned []string
	// acknowledgement captures the partition.
	acknowledgement *regexp.Regexp
	command         func(ctx context.Context, t *Trial, topic, settingsFile string) (*exec.Cmd, error)
	// defaults restores the client's defaults where the program changes them.
	defaults []string
}

var javaProducer = stallClient{
	name:            "java",
	defaults:        []string{"retries=2147483647"},
	tuned:           []string{"request.timeout.ms=1500", "socket.connection.setup.timeout.ms=500", "socket.connection.setup.timeout.max.ms=1000"},
	acknowledgement: regexp.MustCompile(`"producer_send_success".*"partition":(\d+)`),
	command: func(ctx context.Context, t *Trial, topic, settingsFile string) (*exec.Cmd, error) {
		return t.kafkaTool(ctx, "VerifiableProducer", "--topic", topic, "--command-config", settingsFile,
			"--throughput", fmt.Sprint(steadyRate), "--repeating-keys", "200")
	},
}

var librdkafkaProducer = stallClient{
	name:            "librdkafka",
	tuned:           []string{"socket.timeout.ms=1500", "request.timeout.ms=1500", "socket.connection.setup.timeout.ms=1000"},
	acknowledgement: regexp.MustCompile(`Message delivered to partition (\d+)`),
	command: func(ctx context.Context, t *Trial, topic, settingsFile string) (*exec.Cmd, error) {
		kcat := harness.Command(ctx, "kcat", "-P", "-vvv", "-K", ":", "-b", t.Cluster.Bootstrap(), "-t", topic, "-F", settingsFile)
		kcat.Stdin = new(steadyLines)
		return kcat, nil
	},
}

// steadyLines is an endless input of lines with changing keys, at about steadyRate.
type steadyLines struct{ key int }

func (s *steadyLines) Read(buffer []byte) (int, error) {
	time.Sleep(time.Second / steadyRate)
	s.key++
	return copy(buffer, fmt.Sprintf("%d:%s\n", s.key, strings.Repeat("x", 100))), nil
}

// unplugClient returns unplug-broker with another client, at its default settings or at the tuned ones.
func unplugClient(client stallClient, tuned bool) Workload {
	w := failover(unplugged, otherBroker, "")
	w.Name, w.About = "client-"+client.name, fmt.Sprintf("unplug-broker with the %s producer at its default settings", client.name)
	settings := client.defaults
	if tuned {
		w.Name, w.About = w.Name+"-tuned", w.Name+" with "+strings.Join(client.tuned, ", ")
		settings = slices.Concat(settings, client.tuned)
	}
	w.Targets, w.NeedsKafkaTools = nil, true
	w.run = func(ctx context.Context, t *Trial) error { return t.measureClientStall(ctx, client, settings) }
	return w
}

func (t *Trial) measureClientStall(ctx context.Context, client stallClient, settings []string) error {
	topic, err := t.createTopic(ctx, stallPartitions, nil)
	if err != nil {
		return err
	}
	victim, err := t.choose(ctx, otherBroker)
	if err != nil {
		return err
	}
	file, remove, err := t.writeToolFile(strings.Join(settings, "\n") + "\n")
	defer remove()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	program, err := client.command(ctx, t, topic, file)
	if err != nil {
		return err
	}
	output, err := program.StdoutPipe()
	if program.Stderr = program.Stdout; err == nil {
		err = program.Start()
	}
	if err != nil {
		return err
	}
	stall, err := longestGap(output, client.acknowledgement, func() error { return t.Cluster.Unplug(victim) })
	stop()
	_ = program.Wait() // It reports the kill.
	t.recordTime(stallFigure, stall)
	return err
}

// longestGap calls fault once every partition has had acknowledgements for a while. It returns the longest time that
// any partition then goes without one, once all have had them for as long again.
func longestGap(output io.Reader, acknowledgement *regexp.Regexp, fault func() error) (longest time.Duration, err error) {
	const steadyFor, calmGap = 3 * time.Second, 500 * time.Millisecond
	last, struck := map[string]time.Time{}, false
	lines := bufio.NewScanner(output)
	for steadySince := time.Now(); lines.Scan(); {
		match, now := acknowledgement.FindStringSubmatch(lines.Text()), time.Now()
		if match == nil {
			continue
		}
		for _, at := range last {
			if gap := now.Sub(at); gap > calmGap || len(last) < stallPartitions {
				steadySince = now
			}
		}
		if struck {
			longest = max(longest, now.Sub(last[match[1]]))
		}
		if last[match[1]] = now; len(last) < stallPartitions || now.Sub(steadySince) < steadyFor {
			continue
		}
		if struck {
			return longest, nil
		}
		if struck, steadySince, err = true, now, fault(); err != nil {
			return 0, err
		}
	}
	return 0, errors.Join(errors.New("the client has ended"), lines.Err())
}
