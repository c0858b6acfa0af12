package drivers

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// Kcat drives the kcat on the PATH.
type Kcat struct{}

const kcatKeyDelimiter = "|"

// Produce starts kcat anew whenever a record needs other flags than the one before it.
func (Kcat) Produce(job Job, records <-chan Record) error {
	for record, more := <-records; more; {
		flags := kcatRecordFlags(record)
		command := harness.Command(context.Background(), "kcat", append(flags, "-P", "-E",
			"-b", strings.Join(job.Brokers, ","), "-t", job.Topic, "-z", job.Codec,
			"-K", kcatKeyDelimiter, "-X", "enable.idempotence=true")...)
		var complaints strings.Builder
		command.Stderr = &complaints
		input, err := command.StdinPipe()
		if err = errors.Join(err, command.Start()); err != nil {
			return err
		}
		for err == nil && more && slices.Equal(flags, kcatRecordFlags(record)) {
			_, err = io.WriteString(input, kcatLine(record))
			record, more = <-records
		}
		if err := errors.Join(err, input.Close(), command.Wait()); err != nil {
			return fmt.Errorf("%w\n%s", err, &complaints)
		}
	}
	return nil
}

func kcatRecordFlags(record Record) (flags []string) {
	if record.Value == nil {
		flags = append(flags, "-Z")
	}
	for _, header := range record.Headers {
		flags = append(flags, "-H", header.Key+"="+header.Value)
	}
	return flags
}

func kcatLine(record Record) string {
	line := string(bytesOf(record.Value)) + "\n"
	if record.Key != nil {
		line = *record.Key + kcatKeyDelimiter + line
	}
	return line
}

// Consume takes records from kcat's output and assignments from its log.
func (Kcat) Consume(ctx context.Context, job Job, report func(Event)) error {
	command := harness.Command(ctx, "kcat", kcatConsumerArgs(job)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	stdout, outErr := command.StdoutPipe()
	stderr, logErr := command.StderrPipe()
	if err := errors.Join(outErr, logErr, command.Start()); err != nil {
		return err
	}
	var records errgroup.Group
	records.Go(func() error { return readKcatRecords(stdout, report) })
	log := readKcatLog(stderr, report)
	readErr, exitErr := records.Wait(), command.Wait()
	if readErr != nil || !command.ProcessState.Success() {
		return fmt.Errorf("%w\n%s", errors.Join(readErr, exitErr), log)
	}
	return nil
}

func kcatConsumerArgs(job Job) []string {
	args := []string{"-b", strings.Join(job.Brokers, ","), "-J", "-u", "-E", "-X", "check.crcs=true", "-X", "client.rack=" + job.Rack}
	switch {
	case job.Group != "":
		return append(args, "-X", "auto.offset.reset=earliest", "-X", "auto.commit.interval.ms=200",
			"-X", "heartbeat.interval.ms=300", "-G", job.Group, job.Topic)
	case job.FromTime != 0:
		return append(args, "-C", "-t", job.Topic, "-p", "0", "-o", fmt.Sprint("s@", job.FromTime))
	default:
		return append(args, "-C", "-t", job.Topic, "-p", "0", "-o", "beginning")
	}
}

func readKcatRecords(stdout io.Reader, report func(Event)) error {
	for decoder := json.NewDecoder(stdout); decoder.More(); {
		var m struct {
			Partition    int32
			Offset, TS   int64
			Key, Payload *string
			Headers      []string
		}
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		record := Record{Partition: m.Partition, Offset: m.Offset, Timestamp: m.TS, Key: m.Key, Value: m.Payload}
		for pair := range slices.Chunk(m.Headers, 2) {
			record.Headers = append(record.Headers, Header{pair[0], pair[1]})
		}
		report(Event{Record: &record})
	}
	return nil
}

var kcatPartition = regexp.MustCompile(` \[(\d+)\]`)

func readKcatLog(stderr io.Reader, report func(Event)) string {
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(&log, lines.Text())
		if _, assigned, found := strings.Cut(lines.Text(), "): assigned:"); found {
			var owned []int32
			for _, match := range kcatPartition.FindAllStringSubmatch(assigned, -1) {
				partition, _ := strconv.Atoi(match[1])
				owned = append(owned, int32(partition))
			}
			report(Event{Owned: owned})
		}
	}
	return log.String()
}
