package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A transactor commits one transaction after another, each spread over the partitions.
type transactor struct {
	spec    Spec
	client  *kgo.Client
	stamper *stamper
	records []*kgo.Record
}

func newTransactor(id int, topic string, spec Spec, opts []kgo.Opt) (producer, error) {
	client, err := kgo.NewClient(slices.Concat(producerOptions, []kgo.Opt{
		kgo.TransactionalID(fmt.Sprintf("%s-%d", topic, id)),
		kgo.ConcurrentTransactionsBackoff(time.Millisecond), // or the client's pause would be what is measured
	}, opts)...)
	return &transactor{spec, client, newStamper(id, spec.Partitions), randomRecords(topic, spec.TransactionRecords, spec.RecordBytes)}, err
}

func (t *transactor) round() int64 { return int64(len(t.records)) }

func (t *transactor) run(ctx context.Context, _, end time.Duration, records int64) (sent int64, err error) {
	for ; sent < records && now() < end; sent += t.round() {
		if err := t.commitOne(ctx); err != nil {
			return sent, fmt.Errorf("in a transaction: %w", err)
		}
	}
	return sent, nil
}

func (t *transactor) commitOne(ctx context.Context) error {
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	for i, record := range t.records {
		t.stamper.address(record, int32(i%t.spec.Partitions), now())
		record.Context = ctx // the client would keep that of an earlier run
	}
	if err := t.client.ProduceSync(ctx, t.records...).FirstErr(); err != nil {
		return err
	}
	return t.client.EndTransaction(ctx, kgo.TryCommit)
}

func (*transactor) collect(*Result) {}

func (t *transactor) close() { t.client.Close() }
