package load

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ShareGroup is a number of share consumers that read a Generator's topic, and accept each record.
type ShareGroup struct {
	generator *Generator
	clients   []*kgo.Client

	mu sync.Mutex
	// delivered says, by partition and offset, which records have arrived. read counts them.
	delivered [][]bool
	read      int64
	// refusal is the first error that a broker has given for an acknowledgement.
	refusal error
}

// JoinShareGroup starts the consumers of a group whose share.auto.offset.reset is earliest. They join in the
// background.
func (g *Generator) JoinShareGroup(group string, consumers int) (*ShareGroup, error) {
	s := &ShareGroup{generator: g, delivered: make([][]bool, g.spec.Partitions)}
	options := append([]kgo.Opt{kgo.ShareGroup(group), kgo.ConsumeTopics(g.topic), kgo.ShareAckCallback(s.onAcknowledged)}, g.options...)
	for range consumers {
		client, err := kgo.NewClient(options...)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.clients = append(s.clients, client)
	}
	return s, nil
}

// Close has the consumers leave the group.
func (s *ShareGroup) Close() {
	var closing sync.WaitGroup
	for _, client := range s.clients {
		closing.Go(client.Close)
	}
	closing.Wait()
}

func (s *ShareGroup) onAcknowledged(_ *kgo.Client, results kgo.ShareAckResults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal == nil {
		s.refusal = results.Error()
	}
}

// Read consumes what has been written and not yet read, and returns once the brokers have confirmed every
// acknowledgement. It fails if a record arrives twice.
func (s *ShareGroup) Read(ctx context.Context) (Result, error) {
	start, records := now(), s.generator.written-s.read
	ctx, cancel := context.WithTimeoutCause(ctx, drainTimeout, errors.New("some records never arrived"))
	defer cancel()
	polling, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	flushed := make([]error, len(s.clients))
	var readers sync.WaitGroup
	for i, client := range s.clients {
		readers.Go(func() {
			finish(s.consume(polling, client))
			flushed[i] = client.FlushAcks(ctx)
		})
	}
	readers.Wait()
	elapsed := now() - start
	if cause := context.Cause(polling); !errors.Is(cause, errAllRead) {
		return Result{}, cause
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Result{Elapsed: elapsed, Records: records, Bytes: records * int64(s.generator.spec.RecordBytes)}, errors.Join(append(flushed, s.refusal)...)
}

// consume returns why it has stopped.
func (s *ShareGroup) consume(ctx context.Context, client *kgo.Client) error {
	for {
		fetches := client.PollFetches(ctx)
		client.MarkAcks(kgo.AckAccept)
		if err := errors.Join(s.count(fetches), fetches.Err()); err != nil {
			return err
		}
	}
}

// count returns errAllRead when the last record has arrived.
func (s *ShareGroup) count(fetches kgo.Fetches) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for record := range fetches.RecordsAll() {
		delivered := s.delivered[record.Partition]
		if missing := int(record.Offset) + 1 - len(delivered); missing > 0 {
			delivered = append(delivered, make([]bool, missing)...)
			s.delivered[record.Partition] = delivered
		}
		if delivered[record.Offset] {
			return fmt.Errorf("offset %d of partition %d arrived twice", record.Offset, record.Partition)
		}
		delivered[record.Offset] = true
		s.read++
	}
	if s.read == s.generator.written {
		return errAllRead
	}
	return nil
}
