package auditlog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/replication"
)

// These bound the work and the memory of one page.
const (
	maxPageBytes    = 1 << 20
	maxScannedBytes = 32 << 20
	// recordsPerStep is how far a scan of the topic goes back at a time.
	recordsPerStep = 256
	// catchUpTimeout is short, because the trail is most wanted when the cluster is in trouble.
	catchUpTimeout = 2 * time.Second
)

// page is an admin.AuditPage while it is being filled.
type page struct {
	admin.AuditPage
	matches     func(*audit.Event) bool
	limit, size int
}

func (p *page) add(event *audit.Event) {
	if p.matches(event) {
		p.Events, p.size = append(p.Events, *event), p.size+event.Size()
	}
}

func (p *page) isFull() bool {
	return p.size >= maxPageBytes || p.limit > 0 && len(p.Events) >= p.limit
}

// Read answers a query with one page of events. The caller has checked that the client may read the trail.
func (t *Trail) Read(ctx context.Context, query admin.AuditQuery) (admin.AuditPage, error) {
	if !query.Kind.Valid() || query.Before < 0 || query.Limit < 0 {
		return admin.AuditPage{}, kafkaerr.New(kerr.InvalidRequest, "the query's kind must be below %d, and none of its numbers may be negative", int32(audit.Kinds))
	}
	p := &page{matches: query.Matcher(), limit: query.Limit}
	read := t.readBacklog
	if query.InTopic {
		read = t.readTopic
	}
	err := read(ctx, query, p)
	return p.AuditPage, err
}

func (t *Trail) readBacklog(ctx context.Context, query admin.AuditQuery, p *page) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if query.Before == 0 {
		t.Recorder.Flush(ctx)
		p.Stale = t.Controller.CatchUp(ctx) != nil
	}
	image := t.Image()
	if err := decide.RequireLevel(image, version.LevelAudit, "audit events"); err != nil {
		return err
	}
	backlog := image.AuditBacklog(query.Kind)
	next := backlog.Last + 1
	if query.Before > 0 {
		next = min(next, query.Before)
	}
	for ; next > backlog.Removed+1 && !p.isFull(); next-- {
		p.add(&backlog.Entry(next - 1).Event)
	}
	if next > backlog.Removed+1 {
		p.Next = next
	}
	if partition := partitionOf(image, query.Kind); partition != nil {
		p.Leader = new(partition.Leader)
	} else if query.Before == 0 && !p.Stale {
		_ = t.Controller.CreateAuditTopic(ctx) // The metadata keeps the events if this fails.
	}
	return nil
}

func (t *Trail) readTopic(ctx context.Context, query admin.AuditQuery, p *page) error {
	partition := partitionOf(t.Image(), query.Kind)
	if partition == nil {
		return kerr.UnknownTopicOrPartition
	}
	leader, err := t.Replicas.Leader(ctx, partition.Key, -1)
	if err != nil {
		return err
	}
	// This fails on a new leader until it has committed all that the last one had.
	latest, err := leader.Latest(replication.ReadUncommitted)
	if err != nil {
		return err
	}
	first, err := leader.AtTime(ctx, int64(query.Since), replication.ReadUncommitted)
	if err != nil || first.Offset < 0 {
		return err
	}
	end := latest.Offset
	if query.Before > 0 {
		end = min(end, query.Before)
	}
	for scanned := 0; end > first.Offset && !p.isFull() && scanned < maxScannedBytes; {
		var records []batch.Record
		start := max(first.Offset, end-recordsPerStep)
		size, err := readRecords(leader, start, end, func(record batch.Record) { records = append(records, record) })
		if err != nil {
			return err
		}
		for _, record := range slices.Backward(records) {
			if p.isFull() {
				start = record.Offset + 1
				break
			}
			var event audit.Event
			if err := json.Unmarshal(record.Value, &event); err != nil {
				return fmt.Errorf("the record at offset %d is no audit event: %w", record.Offset, err)
			}
			p.add(&event)
		}
		end, scanned = start, scanned+size
	}
	if end > first.Offset {
		p.Next = end
	}
	return nil
}

// readRecords visits the records from start up to end, and returns the bytes that it has read. The batches are never
// compressed, so a record stays valid after its visit.
func readRecords(leader *replication.Leader, start, end int64, visit func(batch.Record)) (size int, err error) {
	for offset := start; offset < end; {
		found, err := leader.Read(offset, leader.LogEndOffset(), 64<<10, true)
		if err != nil || found.Len() == 0 {
			return size, err
		}
		data := make([]byte, found.Len())
		err = found.ReadInto(data)
		found.Release()
		for size += len(data); err == nil && len(data) > 0; {
			var b batch.Batch
			if b, data, err = batch.Next(data); err == nil {
				offset, err = b.LastOffset()+1, b.Walk(func(record batch.Record) bool {
					if record.Offset >= start && record.Offset < end {
						visit(record)
					}
					return record.Offset < end
				})
			}
		}
		if err != nil {
			return size, err
		}
	}
	return size, nil
}
