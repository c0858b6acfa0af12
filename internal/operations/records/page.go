package records

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	defaultLimit, maxLimit = 50, 1000
	// A page ends before the record that would take it past pageBytes. That is also the most that is given of one record.
	pageBytes      = 4 << 20
	minRecordBytes = 256
	// These are how long a page reads before it returns what it has. A search returns sooner, to show its progress.
	pageTime, searchTime = 2 * time.Second, time.Second
)

// Query chooses a page of committed records.
type Query struct {
	From        string  `json:"from,omitempty" query:"from" doc:"Where to begin in each partition: start, end, an offset, a time such as 2026-03-01T09:30:00Z (in UTC if it has no zone), or a time ago such as 15m. Without it, the end, or the start if order is oldest."`
	Order       string  `json:"order,omitempty" query:"order" enum:"newest,oldest" doc:"Which records come first. From the end it is newest by default, and otherwise oldest. With a cursor it only arranges the page."`
	Partitions  []int32 `json:"partitions,omitempty" query:"partitions" doc:"In an address, with commas between them. Without it, all are read."`
	Cursor      string  `json:"cursor,omitempty" query:"cursor" doc:"The older or the newer of a page. It takes the place of from and partitions. The search must be given again, unchanged."`
	Search      string  `json:"search,omitempty" query:"search" maxLength:"10000" doc:"Keeps the records that have this text in their key, value or headers, in any letter case."`
	Key         string  `json:"key,omitempty" query:"key" doc:"Keeps the records with exactly this key. To find the empty key, give only key_encoding."`
	KeyEncoding string  `json:"key_encoding,omitempty" query:"key_encoding" enum:"text,hex,base64"`
	Limit       int     `json:"limit,omitempty" query:"limit" minimum:"1" maximum:"1000" doc:"The most records to return, 50 by default."`
	RecordBytes int     `json:"record_bytes,omitempty" query:"record_bytes" minimum:"256" maximum:"4194304" doc:"A larger record is cut to this size, which is 4 MiB by default."`
}

// Page is a part of a topic's records, merged by time. Those of one partition keep the order of their offsets.
type Page struct {
	Records  []Record `json:"records" doc:"A page that has run out of time or bytes has fewer than the limit, or even none, though more are left."`
	Older    string   `json:"older" doc:"The cursor of the records before this page."`
	Newer    string   `json:"newer" doc:"The cursor of the records after this page, including those that are yet to be written."`
	HasOlder bool     `json:"has_older" doc:"Whether a partition that can be read has offsets before this page."`
	HasNewer bool     `json:"has_newer" doc:"Whether a partition that can be read has offsets after this page."`
	Scanned  int64    `json:"scanned" doc:"The offsets that have been passed in this direction, on this page and on those that led to it."`
	Total    int64    `json:"total" doc:"What scanned will be at the end, without the unread partitions."`
	Unread   []int32  `json:"unread_partitions" doc:"These could not be read, and the warnings say why. The cursors keep their places, so a later page has their records."`
	// Warnings are for the caller to put into words.
	Warnings []error `json:"-"`
}

// Read returns a page. memory bounds the buffers for decompression, and may be nil.
func Read(ctx context.Context, c *operations.Cluster, memory *batch.MemoryLimit, name string, q Query) (Page, error) {
	t, err := lookUp(ctx, c, name)
	if err != nil {
		return Page{}, err
	}
	r, err := newReader(t, memory, q, time.Now())
	if err != nil {
		return Page{}, err
	}
	if err := r.read(ctx); err != nil {
		return Page{}, err
	}
	return r.page(q.Order), nil
}

func newReader(t topic, memory *batch.MemoryLimit, q Query, now time.Time) (r *reader, err error) {
	r = &reader{
		topic: t, memory: memory, began: now, budget: pageTime, continued: q.Cursor != "",
		limit: min(max(cmp.Or(q.Limit, defaultLimit), 1), maxLimit), recordBytes: min(max(cmp.Or(q.RecordBytes, pageBytes), minRecordBytes), pageBytes),
	}
	var key []byte
	if q.Key != "" || q.KeyEncoding != "" {
		if key, err = ParseKey(q.Key, q.KeyEncoding); err != nil {
			return nil, err
		}
	}
	if r.matcher = NewMatcher(key, q.Search); !r.matcher.matchesAll() {
		r.budget = searchTime
	}
	if r.continued {
		r.cursor, err = decodeCursor(q.Cursor, t)
	} else {
		r.cursor, err = firstCursor(t, q, now)
	}
	return r, err
}

func firstCursor(t topic, q Query, now time.Time) (cursor, error) {
	if q.From == "" && q.Order == "oldest" {
		q.From = "start"
	}
	from, err := operations.ParsePosition(cmp.Or(q.From, "end"), now.UTC())
	if err != nil {
		return cursor{}, err
	}
	c := cursor{topicID: t.id, backward: q.Order == "newest" || q.Order == "" && from == operations.End, chosen: len(q.Partitions) > 0}
	if offset, ok := from.AsOffset(); ok {
		c.origin = origin{atOffset, offset}
	} else if millis, ok := from.AsMillis(); ok {
		c.origin = origin{atTime, millis}
	} else if from == operations.End {
		c.origin.kind = atEnd
	}
	if c.backward && from != (operations.Position{}) { // The record at the position is included in both directions.
		c.origin.value = min(c.origin.value, math.MaxInt64-1) + 1
	}
	unknown := place{state: unplaced, rank: noRank}
	if c.places = slices.Repeat([]place{unknown}, len(t.leaders)); c.chosen {
		clear(c.places)
	}
	for _, partition := range q.Partitions {
		if err := t.check(partition); err != nil {
			return cursor{}, err
		}
		c.places[partition] = unknown
	}
	return c, nil
}

// page describes what the reader has done.
func (r *reader) page(order string) Page {
	page := Page{Warnings: r.warnings()}
	for _, found := range r.taken {
		found.record.Topic = r.name
		page.Records = append(page.Records, Record{ToJSON(found.record), found.cut})
	}
	if order != "" && (order == "newest") != r.backward {
		slices.Reverse(page.Records)
	}
	onward := r.cursor
	if onward.origin.kind == atEnd {
		onward.origin = origin{atTime, r.began.UnixMilli()}
	}
	back := onward
	back.backward, back.scanned, back.places, onward.places = !r.backward, 0, slices.Clone(r.places), slices.Clone(r.places)
	var remaining int64
	for _, p := range r.partitions {
		if p.failure != nil {
			page.Unread = append(page.Unread, p.index)
		}
		if !p.located {
			back.places[p.index].rank = noRank
			continue
		}
		next := r.nextPlace(p)
		onward.places[p.index], back.places[p.index] = next, place{placed, p.first, noRank}
		low, high := min(p.first, next.at), max(p.first, next.at)
		onward.scanned += high - low
		if p.failure == nil {
			page.HasOlder, page.HasNewer = page.HasOlder || low > p.start, page.HasNewer || high < p.end
			remaining += r.offsetsLeft(p, next.at)
		}
	}
	page.Scanned, page.Total = onward.scanned, onward.scanned+remaining
	if page.Newer, page.Older = onward.encode(), back.encode(); r.backward {
		page.Newer, page.Older = page.Older, page.Newer
	}
	return page
}
