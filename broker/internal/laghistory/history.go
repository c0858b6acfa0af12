package laghistory

import (
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// limits bound the memory of one broker's history. A group's topic that does not fit is not sampled.
type limits struct {
	// series counts pairs of a group and a topic, cursors the partitions of those, and partitions the distinct ones.
	series, cursors, partitions int
}

// brokerLimits come to 43 MB of samples, 4 MB of cursors and 32 MB of timelines.
var brokerLimits = limits{series: 5_000, cursors: 100_000, partitions: 20_000}

const (
	// maxSearches bounds the searches for a record in one round. The others take their turn in later rounds.
	maxSearches = 1000
	// searchAgainAfter is when a record that compaction may remove is looked for again.
	searchAgainAfter second = 600
	// noOffset is the offset of a partition in which a group has none.
	noOffset = -1
)

// history holds the timelines of partitions and the samples of groups. It is not safe for concurrent use.
type history struct {
	limits limits
	// times has the time of each round that is kept. The samples of a series belong to the last of them.
	times     []second
	timelines map[metadata.TopicID][]timeline
	series    map[seriesKey]*series
	// full means that the latest round left out a topic for lack of room.
	full bool
}

type seriesKey struct {
	group string
	topic metadata.TopicID
}

// series is the history of one group in one topic. Topics are kept apart because a caller may see only some.
type series struct {
	share   bool
	cursors []cursor
	samples []sample
	// read is the read of the sample that the present round will add.
	read int64
}

// cursor is a group's place in one partition.
type cursor struct {
	offset, finished int64
	// firstRecord is an offset before which the group has nothing to read, if it is above offset.
	firstRecord int64
	// searchAt is when the leader is next asked for firstRecord.
	searchAt second
}

// search is a question to a leader, with the cursor that takes the answer.
type search struct {
	key    metadata.TopicIDPartition
	from   int64
	cursor *cursor
}

// cursorsOf returns a cursor for each partition of a topic. What a search has found is kept where the offset is the
// same as before. read is as in a sample.
func cursorsOf(partitions int32, positions []group.Position, before []cursor) (cursors []cursor, read int64) {
	cursors = slices.Repeat([]cursor{{offset: noOffset}}, int(partitions))
	for _, p := range positions {
		if p.Partition < partitions {
			cursors[p.Partition] = cursor{offset: p.Offset, finished: p.Finished}
		}
	}
	restart := len(before) != len(cursors)
	for i, old := range before[:min(len(before), len(cursors))] {
		c := &cursors[i]
		if c.offset == old.offset {
			c.firstRecord, c.searchAt = old.firstRecord, old.searchAt
		}
		// The difference is capped, since a client may commit any number.
		passed := min(c.offset+c.finished-max(0, old.offset)-old.finished, 1<<40)
		restart = restart || c.offset < old.offset || old.offset == noOffset && passed > 0
		read += max(0, passed)
	}
	if restart {
		return cursors, restarted
	}
	return cursors, read
}

// begin starts a round with the groups' positions, and forgets the groups and topics that are not among them. It
// returns the searches that are due.
func (h *history) begin(image *metadata.Image, groups []group.Positions, now second) (searches []search) {
	oldSeries, oldTimelines, room := h.series, h.timelines, h.limits
	h.series, h.timelines, h.full = make(map[seriesKey]*series, len(oldSeries)), make(map[metadata.TopicID][]timeline, len(oldTimelines)), false
	// The series that exist come first, so that a new group cannot take the room of an old one.
	for _, existing := range []bool{true, false} {
		for _, g := range groups {
			for name, positions := range g.Topics {
				topic := image.TopicNamed(name)
				if topic == nil {
					continue
				}
				key := seriesKey{g.Group, topic.ID}
				s := oldSeries[key]
				if existing != (s != nil) || !h.reserve(&room, topic, oldTimelines[topic.ID]) {
					continue
				}
				if s == nil {
					s = new(series)
				}
				before := s.cursors
				s.cursors, s.read = cursorsOf(topic.PartitionCount, positions, before)
				s.share, h.series[key] = g.Share, s
				searches = h.addSearches(searches, topic.ID, s, before, now)
			}
		}
	}
	return searches
}

// reserve takes the room for one more series of a topic, and makes sure that the topic has timelines.
func (h *history) reserve(room *limits, topic *metadata.Topic, old []timeline) bool {
	count := int(topic.PartitionCount)
	left := limits{room.series - 1, room.cursors - count, room.partitions - count + len(h.timelines[topic.ID])}
	if min(left.series, left.cursors, left.partitions) < 0 {
		h.full = true
		return false
	}
	if *room = left; h.timelines[topic.ID] == nil {
		h.timelines[topic.ID] = append(old[:min(count, len(old))], make([]timeline, max(0, count-len(old)))...)
	}
	return true
}

// addSearches asks about the cursors that stand still before the end. One that moves is taken to be at a record, so
// a group that is reading causes no reads of its own here.
func (h *history) addSearches(searches []search, topic metadata.TopicID, s *series, before []cursor, now second) []search {
	timelines := h.timelines[topic]
	for i := 0; i < len(s.cursors) && len(searches) < maxSearches; i++ {
		c, t := &s.cursors[i], &timelines[i]
		moved := i < len(before) && before[i].offset != c.offset
		if from := c.unread(t); !moved && c.searchAt <= now && (from < t.end() || len(t.arrivals) == 0) {
			searches = append(searches, search{metadata.TopicIDPartition{Topic: topic, Partition: int32(i)}, from, c})
		}
	}
	return searches
}

// unread returns the first offset that may hold a record which the group has yet to read.
func (c cursor) unread(t *timeline) int64 { return max(c.offset, c.firstRecord, t.start) }

// found takes a leader's answer to a search.
func (s search) found(result Found, now second) {
	switch s.cursor.firstRecord = max(s.from, result.Offset); result.Kind {
	case lastingRecord:
		s.cursor.searchAt = 1<<31 - 1
	case compactableRecord:
		s.cursor.searchAt = now + searchAgainAfter
	}
}

// measure returns the lag in one partition. Its records are counted as package admin counts them.
func (c cursor) measure(t *timeline, share bool, now second) sample {
	if share && c.offset == noOffset { // The first fetch will fix the start, by default at the end of the log.
		return sample{}
	}
	records := int64(admin.Unknown)
	if t.current {
		records = max(0, t.end()-max(c.offset+c.finished, t.start))
	}
	return sample{records: records, wait: t.wait(c.unread(t), now)}
}

// finish ends a round, once the timelines have its observations, by adding a sample to each series.
func (h *history) finish(now second) {
	h.times = slide(h.times, now)
	for key, s := range h.series {
		total, timelines := sample{read: s.read}, h.timelines[key.topic]
		for i, c := range s.cursors {
			if t := &timelines[i]; t.current && c.firstRecord > t.end() { // The log has been truncated.
				s.cursors[i].firstRecord, s.cursors[i].searchAt = 0, 0
			}
			total = total.plus(s.cursors[i].measure(&timelines[i], s.share, now))
		}
		s.samples = slide(s.samples, total)
	}
}

// slide appends an item, and drops the oldest beyond admin.LagSamplesKept.
func slide[T any](items []T, item T) []T {
	if len(items) == admin.LagSamplesKept {
		items = slices.Delete(items, 0, 1)
	}
	return appendWithin(items, item, admin.LagSamplesKept)
}

// report works out a group's present waits from its present positions, and its trend from the samples. With
// details it adds each partition's wait and the samples, whose times of day it counts back from clock.
func (h *history) report(image *metadata.Image, g group.Positions, details bool, now second, clock time.Time) (report admin.GroupHistory) {
	kept := longWindow
	if details {
		kept, report.Partitions = admin.LagSamplesKept, map[string][]admin.Wait{}
	}
	var present sample
	sums, length := make([]sample, min(kept, len(h.times))), 0
	for name, positions := range g.Topics {
		topic := image.TopicNamed(name)
		if topic == nil {
			continue
		}
		s, timelines := h.series[seriesKey{g.Group, topic.ID}], h.timelines[topic.ID]
		if s == nil {
			s = new(series)
			if h.full {
				report.Problem = fmt.Sprintf("the coordinator has no room for the history of this group's lag: it follows at most %d topics of groups, "+
					"with %d partitions of which %d are distinct", h.limits.series, h.limits.cursors, h.limits.partitions)
				// A list of all groups must not do the work for each partition that the limits have refused.
				if !details {
					present = present.plus(sample{read: restarted, wait: admin.Wait{AtLeast: true}})
					continue
				}
			}
		}
		cursors, read := cursorsOf(int32(len(timelines)), positions, s.cursors)
		if len(s.samples) == 0 || len(timelines) < int(topic.PartitionCount) {
			read = restarted
		}
		present = present.plus(sample{read: read, wait: admin.Wait{AtLeast: len(timelines) < int(topic.PartitionCount)}})
		for i, c := range cursors {
			wait := c.measure(&timelines[i], g.Share, now).wait
			if present.wait = present.wait.Max(wait); details {
				report.Partitions[name] = append(report.Partitions[name], wait)
			}
		}
		recent := s.samples[max(0, len(s.samples)-len(sums)):]
		length = max(length, len(recent))
		for i, one := range recent {
			at := len(sums) - len(recent) + i
			sums[at] = sums[at].plus(one)
		}
	}
	if report.Problem != "" { // A sum without one of the topics would pass for the whole.
		length = 0
	}
	times, sums := h.times[len(h.times)-length:], sums[len(sums)-length:]
	report.Wait, report.Trend = present.wait, estimate(times, sums)
	if present.read == restarted || present.read > 0 && report.Trend.State == admin.TrendStalled {
		report.Trend = admin.Trend{State: admin.TrendUnknown} // The group has left the course that the samples show.
	}
	for i := 0; details && i < length; i++ {
		report.Samples = append(report.Samples, admin.LagSample{At: clock.UnixMilli() - 1000*int64(now-times[i]), Records: sums[i].records, Wait: sums[i].wait})
	}
	return report
}
