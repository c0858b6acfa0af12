// Package trail reads the audit trail.
package trail

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations"
)

// maxChanges is how many of an event's changes an Event lists.
const maxChanges = 20

// Query is an audit.Filter as a person types it.
type Query struct{ User, Resource, Outcome, Since, Until string }

// Filter checks the query. A time without a zone is in that of now. Errors put the prefix before a field's name.
func (q Query) Filter(now time.Time, prefix string) (audit.Filter, error) {
	since, sinceErr := parseTime(prefix+"since", q.Since, now)
	until, untilErr := parseTime(prefix+"until", q.Until, now)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return audit.Filter{}, err
	}
	filter, err := audit.Filter{Since: since, Until: until, User: q.User, Resource: q.Resource, Outcome: q.Outcome}.Normalized()
	if err != nil {
		return filter, operations.Invalid("%v", err)
	}
	return filter, nil
}

// parseTime returns 0, which is no bound, only for a blank.
func parseTime(name, text string, now time.Time) (audit.Time, error) {
	if text == "" {
		return 0, nil
	}
	at, valid := operations.ParseTime(strings.TrimSpace(text), now)
	if !valid {
		return 0, operations.Invalid("%s %.100q is no time: use one such as 2026-03-01T09:30:00Z or 2026-03-01, or a time ago such as 15m or 7d", name, text)
	}
	return max(1, audit.At(at)), nil
}

// Event is an audit.Event of bounded size.
type Event struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Kind string    `json:"kind" enum:"changes,offsets,refusals"`
	audit.Actor
	audit.Resource
	Effect      string         `json:"effect,omitempty"`
	Changes     []audit.Change `json:"changes" doc:"The first 20, with each value cut at 1,000 characters. Null stands for no value."`
	MoreChanges int            `json:"more_changes,omitempty" doc:"How many are left out. The audit topic has them all."`
	Outcome     string         `json:"outcome"`
	Error       string         `json:"error,omitempty"`
	Count       int64          `json:"count,omitempty" doc:"How many refusals the event stands for."`
}

func eventOf(kind audit.Kind, e audit.Event) Event {
	changes := slices.Clone(e.Changes[:min(len(e.Changes), maxChanges)])
	for _, change := range changes {
		for _, value := range []*string{change.Old, change.New} {
			if value != nil {
				*value = operations.Cut(*value, operations.MaxSentenceLength)
			}
		}
	}
	return Event{
		ID: e.ID, Time: time.UnixMilli(int64(e.Time)).UTC(), Kind: kind.String(), Actor: e.Actor, Resource: e.Resource, Effect: e.Effect,
		Changes: changes, MoreChanges: len(e.Changes) - len(changes), Outcome: e.Outcome, Error: e.Error, Count: e.Count,
	}
}

// Page is the result of Latest.
type Page struct {
	Events   []Event  `json:"events" doc:"Newest first."`
	More     []string `json:"more" doc:"The kinds that have earlier events than the limit lets through."`
	Warnings []string `json:"warnings" doc:"Why events may be missing."`
}

// Latest returns at most limit events of each kind. Each kind is read over connections of its own, so that one whose
// leader is silent does not hold up the others.
func Latest(ctx context.Context, c *operations.Cluster, filter audit.Filter, kinds []audit.Kind, limit int) (page Page, err error) {
	parts := make([]admin.AuditTrail, len(kinds))
	var reading errgroup.Group
	for i := range kinds {
		reading.Go(func() error {
			kafka, err := c.Another(admin.ClientOptions()...)
			if err != nil {
				return err
			}
			defer kafka.Close()
			parts[i], err = admin.NewClient(kafka).Audit(ctx, filter, kinds[i:i+1], limit)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return page, err
	}
	for i, part := range parts {
		for _, event := range slices.Backward(part.Events) {
			page.Events = append(page.Events, eventOf(kinds[i], event))
		}
		if page.Warnings = append(page.Warnings, part.Problems...); part.More {
			page.More = append(page.More, kinds[i].String())
		}
	}
	slices.SortStableFunc(page.Events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	page.Warnings = slices.Compact(slices.Sorted(slices.Values(page.Warnings)))
	return page, nil
}
