package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// OpAudit reads the audit trail. Its request is an AuditQuery, and its reply an AuditPage.
const OpAudit Operation = "audit"

// auditLeaderTimeout is how long a partition of the audit topic may go without answering before it is reported.
const auditLeaderTimeout = 3 * time.Second

// AuditQuery asks for one kind of event, newest first.
type AuditQuery struct {
	audit.Filter
	Kind audit.Kind `json:"kind"`
	// InTopic asks the leader of the kind's partition for its records. Without it, any broker answers with the events that
	// still wait in the metadata.
	InTopic bool `json:"in_topic,omitempty"`
	// Before is the Next of the previous page, or 0 for the first.
	Before int64 `json:"before,omitempty"`
	// Limit is the most events to return, or 0 for as many as fit in a page.
	Limit int `json:"limit,omitempty"`
}

// AuditPage is the reply of OpAudit. It may be empty although more follow.
type AuditPage struct {
	Events []audit.Event `json:"events"`
	// Next is 0 on the last page.
	Next int64 `json:"next,omitempty"`
	// Leader is nil if the audit topic does not exist yet, and -1 if the kind's partition has no leader.
	Leader *int32 `json:"leader,omitempty"`
	// Stale means that the broker could not reach the controller, and may lack the latest events.
	Stale bool `json:"stale,omitempty"`
}

// AuditTrail is the result of Client.Audit.
type AuditTrail struct {
	// Events is oldest first.
	Events []audit.Event `json:"events"`
	// More means that the limit has left out earlier events.
	More bool `json:"more"`
	// Problems says why events may be missing.
	Problems []string `json:"problems"`
}

// Audit returns the events that a filter selects. It returns only the latest limit of each kind, unless that is 0, so that
// a flood of one kind hides no other. A change that was recorded before and after it was made appears once.
func (c *Client) Audit(ctx context.Context, filter audit.Filter, kinds []audit.Kind, limit int) (AuditTrail, error) {
	trail := AuditTrail{Events: []audit.Event{}, Problems: []string{}}
	for _, kind := range kinds {
		r := auditReader{client: c, limit: limit, positions: map[string]int{}}
		// Events move from the metadata to the topic, so reading them in that order misses none.
		query := AuditQuery{Filter: filter, Kind: kind}
		last, err := r.read(ctx, c, &query)
		if err != nil {
			return trail, err
		}
		if r.stale {
			trail.Problems = append(trail.Problems, "the cluster has no controller, so the latest events may be missing")
		}
		if last.Leader != nil && !r.more {
			if err := r.readTopic(ctx, *last.Leader, AuditQuery{Filter: filter, Kind: kind, InTopic: true}); err != nil {
				trail.Problems = append(trail.Problems, fmt.Sprintf("earlier %s are missing, because partition %d of the audit topic cannot be read: %v", kind, int32(kind), err))
			}
		}
		slices.Reverse(r.events)
		trail.Events, trail.More = append(trail.Events, r.events...), trail.More || r.more
	}
	slices.SortStableFunc(trail.Events, func(a, b audit.Event) int { return cmp.Compare(a.Time, b.Time) })
	trail.Problems = slices.Compact(slices.Sorted(slices.Values(trail.Problems)))
	trail.Problems = append([]string{}, trail.Problems...)
	return trail, nil
}

// auditReader collects the events of one kind, newest first.
type auditReader struct {
	client *Client
	limit  int
	events []audit.Event
	// positions finds an event by its ID.
	positions   map[string]int
	more, stale bool
}

// read adds pages until it has enough, and returns the last. After an error, query says where to go on.
func (r *auditReader) read(ctx context.Context, from *Client, query *AuditQuery) (AuditPage, error) {
	if r.limit > 0 {
		query.Limit = r.limit + 1
	}
	for {
		page, err := call[AuditPage](ctx, from, OpAudit, query)
		if err != nil {
			return page, err
		}
		r.stale = r.stale || page.Stale
		for _, event := range page.Events {
			r.add(event)
		}
		if query.Before = page.Next; page.Next == 0 || r.more {
			return page, nil
		}
	}
}

func (r *auditReader) add(event audit.Event) {
	switch at, known := r.positions[event.ID]; {
	case known && r.events[at].Outcome == audit.Started:
		r.events[at] = event
	case known:
	case r.limit > 0 && len(r.events) == r.limit:
		r.more = true
	default:
		r.positions[event.ID], r.events = len(r.events), append(r.events, event)
	}
}

// readTopic is read for the audit topic. It follows the partition from leader to leader.
func (r *auditReader) readTopic(ctx context.Context, leader int32, query AuditQuery) error {
	giveUp := time.Now().Add(auditLeaderTimeout)
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		err, reached := errors.New("it has no leader; 'ikada cluster health' says why"), query.Before
		if leader >= 0 {
			_, err = r.read(ctx, r.client.At(leader), &query)
		}
		if query.Before != reached {
			giveUp = time.Now().Add(auditLeaderTimeout)
		}
		_, refused := errors.AsType[*kafkaerr.Error](err)
		if err == nil || refused && !kerr.IsRetriable(err) || time.Now().After(giveUp) || !backoff.Wait(ctx, nil) {
			return err
		}
		// No event comes before the first, so this asks only for the leader.
		if page, err := call[AuditPage](ctx, r.client, OpAudit, AuditQuery{Kind: query.Kind, Before: 1}); err == nil && page.Leader != nil {
			leader = *page.Leader
		}
	}
}
