package remote

import (
	"math"

	"github.com/ikada-io/ikada/metadata"
)

// This file applies retention.ms and retention.bytes to a tiered partition as a whole. As in a local log, only whole
// segments go, and only from the start.

// needsSummary reports whether the record's sizes and timestamps are out of date.
func (c *situation) needsSummary() bool {
	return c.log.FirstBytes == 0 && len(c.log.Copy.Manifests) > 0
}

// expiry decides on one segment after another.
type expiry struct {
	c *situation
	// bytes is the size of the partition from the next segment on.
	bytes int64
}

func (c *situation) newExpiry() expiry {
	e := expiry{c, c.log.Copy.Bytes}
	if c.settings.RetentionBytes >= 0 {
		local, _ := c.local.SizeFrom(c.log.Copy.End)
		e.bytes += local
	}
	return e
}

func (e *expiry) expires(timestamp, size int64) bool {
	settings := e.c.settings
	e.bytes -= size
	return settings.RetentionMs >= 0 && e.c.now.UnixMilli()-timestamp > settings.RetentionMs ||
		settings.RetentionBytes >= 0 && e.bytes >= settings.RetentionBytes
}

// retentionIsDue reports whether the first segment has expired.
func (c *situation) retentionIsDue() bool {
	if !c.log.Tiered || !c.settings.Delete || c.log.FirstBytes == 0 || c.log.Copy.Start == c.log.Copy.End {
		return false
	}
	return new(c.newExpiry()).expires(c.log.FirstTimestamp, c.log.FirstBytes)
}

// lostStart returns the offset below which the cluster that made a backup is known to have deleted the records since.
func (c *situation) lostStart() (start int64) {
	from := c.log.Copy.Start
	for _, ref := range c.log.Copy.Manifests {
		if next, ok := c.service.sourceOf(waiter{}, c.log.Key, ref).successor(); ok && next.start > from && ref.End > from {
			start = min(next.start, ref.End)
		}
		from = max(from, ref.End)
	}
	return start
}

// firstRetainedOffset returns the end of the leading segments that have expired.
func (r *round) firstRetainedOffset() (int64, error) {
	start, e := r.log.Copy.End, r.newExpiry()
	kept := r.log.Copy.Start
	err := r.service.walkCopy(r.waiter(), &r.log, nil, 0, maxOffset, func(src source, m *manifest, from, to int64) (bool, error) {
		return m.walk(src.page, walk{from: from, to: to, visit: func(s segment) bool {
			if !e.expires(s.retentionTime(), s.size()) {
				start = kept
				return false
			}
			kept = min(s.End, to)
			return true
		}})
	})
	return start, err
}

// summarizeNext works out what the next record says about the segments that it leads to. draft is that of walkCopy.
// If a manifest cannot be read, as when an inherited store is lost, it leaves a record that promises nothing.
func (r *round) summarizeNext(draft *manifest) {
	log, bytes := &r.next, r.next.Copy.Bytes
	if r.tolerate(r.trySummary(log, draft)) {
		log.Copy.Bytes, log.FirstTimestamp, log.FirstBytes, log.MaxTimestamp = bytes, 0, 0, math.MaxInt64
	}
}

func (r *round) trySummary(log *metadata.RemoteLog, draft *manifest) (err error) {
	// A range without any segment counts as one that has expired.
	log.Copy.Bytes, log.FirstTimestamp, log.FirstBytes = 0, 0, 1
	err = r.service.walkCopy(r.waiter(), log, draft, 0, maxOffset, func(src source, m *manifest, from, to int64) (bool, error) {
		wholePage := func(p page) bool {
			if log.Copy.Bytes > 0 {
				log.Copy.Bytes += p.Bytes
			}
			return log.Copy.Bytes > 0
		}
		return m.walk(src.page, walk{from: from, to: to, wholePage: wholePage, visit: func(s segment) bool {
			if log.Copy.Bytes == 0 {
				log.FirstTimestamp, log.FirstBytes = s.retentionTime(), s.size()
			}
			log.Copy.Bytes += s.size()
			return true
		}})
	})
	if log.MaxTimestamp = 0; err == nil && log.Tiered {
		log.MaxTimestamp, err = r.service.largestTimestamp(r.waiter(), log, draft, log.LocalStart, false)
	}
	return err
}
