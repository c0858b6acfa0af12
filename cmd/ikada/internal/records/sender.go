package records

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/records"
)

// sender writes the lines of its input to one topic.
type sender struct {
	parser   *lineParser
	topic    kadm.TopicDetail
	maxBytes int
	timeout  time.Duration
	cluster  *admin.Client
	producer *kgo.Client
	giveUp   context.CancelFunc
	receipts *receipts

	acknowledged atomic.Int64
	failure      atomic.Pointer[error] // the first
}

func (s *sender) send(ctx context.Context, input io.Reader) error {
	sending, giveUp := context.WithCancel(ctx)
	s.giveUp = giveUp
	defer giveUp()
	readErr := s.queue(sending, input)
	err := s.producer.Flush(sending)
	if failure := s.failure.Load(); failure != nil {
		err = s.explainOverdue(ctx, *failure)
	}
	if err = cmp.Or(err, readErr, s.receipts.finish()); err != nil {
		return fmt.Errorf("%w; %d record(s) were acknowledged", err, s.acknowledged.Load())
	}
	return nil
}

// jsonGrowth is how much longer a byte can get in JSON, as in \u0000.
const jsonGrowth = 6

func (s *sender) queue(ctx context.Context, input io.Reader) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, 64<<10), (s.maxBytes+records.MinBatchBytes)*jsonGrowth)
	lines.Split(splitLines())
	number := 1
	for ; s.failure.Load() == nil && lines.Scan(); number++ {
		if err := s.queueLine(ctx, number, lines.Bytes()); err != nil {
			return lineError(number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return lineError(number, s.tooLarge())
	}
	return lines.Err()
}

func (s *sender) queueLine(ctx context.Context, number int, line []byte) error {
	record, err := s.parser.parse(line)
	if record == nil {
		return err
	}
	// The producer would say so too, but only after later lines had been queued.
	if len(record.Key)+len(record.Value) > s.maxBytes {
		return s.tooLarge()
	}
	if err := s.checkPartition(record.Partition); err != nil {
		return err
	}
	// The producer's own timeout counts from the record's timestamp, which may be years back.
	overdue := time.AfterFunc(s.timeout, func() {
		s.fail(number, &overdueError{line: number, timeout: s.timeout})
		s.giveUp()
	})
	expected := s.receipts.expect(number)
	s.producer.Produce(ctx, record, func(record *kgo.Record, err error) {
		overdue.Stop()
		s.receipts.answer(expected, record, err)
		if errors.Is(err, kerr.MessageTooLarge) {
			err = s.tooLarge()
		} else if errors.Is(err, kerr.PolicyViolation) { // The Kafka client drops the broker's own message.
			err = errors.New("the topic is a read-only mirror (see 'ikada link list'), or the partition has too many producers (see the broker's log)")
		}
		if err != nil {
			s.fail(number, err)
		} else {
			s.acknowledged.Add(1)
		}
	})
	return nil
}

func (s *sender) fail(number int, err error) {
	s.failure.CompareAndSwap(nil, new(lineError(number, err)))
}

func (s *sender) checkPartition(partition int32) error {
	if _, exists := s.topic.Partitions[partition]; exists || partition == records.AnyPartition {
		return nil
	}
	_, err := operations.Partitions(s.topic, []int32{partition})
	return fmt.Errorf("%w; --partition -1 places records by key", err)
}

func (s *sender) tooLarge() error {
	return fmt.Errorf("the record does not fit in %d bytes, the limit that max.message.bytes sets for topic %q", s.maxBytes, s.topic.Topic)
}

func lineError(number int, err error) error { return fmt.Errorf("line %d: %w", number, err) }

func newSender(ctx context.Context, c *client.Client, name string, parser *lineParser, codec kgo.CompressionCodec) (*sender, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &sender{parser: parser, topic: topic, timeout: c.Timeout, cluster: c.Ikada}
	if parser.partition != nil {
		if err := s.checkPartition(*parser.partition); err != nil {
			return nil, err
		}
	}
	if s.maxBytes, err = records.MaxMessageBytes(ctx, c.Cluster, topic); err != nil {
		return nil, err
	}
	s.producer, err = c.Another(records.ProducerOptions(name, s.maxBytes, codec)...)
	return s, err
}
