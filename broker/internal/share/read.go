package share

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// headerWindow is how much is read at a time in search of batch headers. One read then finds several
// small batches, and copies little of a large one.
const headerWindow = 4096

// read returns the batches that hold the wanted offsets, or as many as fit in maxBytes, and says which of
// their offsets can be delivered. It reads only their headers, so that they can be sent with sendfile.
func read(
	leader *replication.Leader, wanted inflight.Span, readable int64, isolation replication.Isolation, maxBytes int, atLeastOne bool,
) (records storage.Slice, contents inflight.Contents, err error) {
	// A read takes only batches that end below its limit, so the end of the last one must be found first.
	limit := readable
	if wanted.Last+1 < readable {
		if last, _ := leader.Read(wanted.Last, readable, 1, true); last.Len() > 0 {
			limit = last.Next()
			last.Release()
		}
	}
	records, aborted, err := leader.ConsumeBelow(wanted.First, limit, isolation, maxBytes, atLeastOne)
	if err != nil || records.Len() == 0 {
		return storage.Slice{}, contents, err
	}
	contents.Span = inflight.Span{First: wanted.First, Last: records.Next() - 1}
	transactions := abortTracker{upcoming: aborted}
	err = eachHeader(records, func(b batch.Batch) {
		if transactions.isAborted(b) || b.Control() || b.Count() == 0 {
			return
		}
		if n := len(contents.Deliverable); n > 0 && contents.Deliverable[n-1].Last+1 == b.BaseOffset() {
			contents.Deliverable[n-1].Last = b.LastOffset()
		} else {
			contents.Deliverable = append(contents.Deliverable, inflight.Span{First: max(b.BaseOffset(), wanted.First), Last: b.LastOffset()})
		}
	})
	if err != nil {
		records.Release()
		return storage.Slice{}, contents, err
	}
	return records, contents, nil
}

// eachHeader calls visit with the header of each batch.
func eachHeader(records storage.Slice, visit func(batch.Batch)) error {
	buffer := make([]byte, min(headerWindow, records.Len()))
	var window []byte
	for at, previous := 0, int64(-1); at < records.Len(); {
		if len(window) < batch.HeaderSize {
			window = buffer[:min(len(buffer), records.Len()-at)]
			if err := records.ReadPart(window, at); err != nil {
				return err
			}
		}
		b, err := batch.Header(window)
		if err != nil || b.BaseOffset() <= previous || b.LastOffset() >= records.Next() {
			return kafkaerr.New(kerr.KafkaStorageError, "a batch header below offset %d is corrupt", records.Next())
		}
		visit(b)
		at, previous, window = at+b.Size(), b.LastOffset(), window[min(b.Size(), len(window)):]
	}
	return nil
}

// abortTracker follows aborted transactions through consecutive batches, as a read_committed consumer does.
type abortTracker struct {
	// upcoming holds the transactions that have not begun, by first offset, and open the producers of
	// those that have begun and not reached their marker.
	upcoming []storage.AbortedTxn
	open     map[int64]bool
}

func (t *abortTracker) isAborted(b batch.Batch) bool {
	for ; len(t.upcoming) > 0 && t.upcoming[0].FirstOffset <= b.LastOffset(); t.upcoming = t.upcoming[1:] {
		if t.open == nil {
			t.open = map[int64]bool{}
		}
		t.open[t.upcoming[0].ProducerID] = true
	}
	if b.Control() {
		delete(t.open, b.ProducerID())
	}
	return b.Transactional() && t.open[b.ProducerID()]
}
