package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/batch"
)

const (
	messagesPerPage = 50
	// searchTime bounds one page's search for a key. A link goes on from there.
	searchTime = 2 * time.Second
)

// search is what the form asks for. Its numbers are -1 if blank.
type search struct {
	partition, offset, millis int64
	key                       string
	// A later page resumes in this partition, at this offset.
	resume, at int64
}

func (s search) newest() bool { return s.offset < 0 && s.millis < 0 && s.key == "" && s.resume < 0 }

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func (v *pageRequest) search(topic kadm.TopicDetail) (s search, err error) {
	s.key, s.millis = v.Query.Get("key"), -1
	for name, value := range map[string]*int64{"partition": &s.partition, "offset": &s.offset, "resume": &s.resume, "at": &s.at} {
		if *value, err = v.number(name); err != nil {
			return s, err
		}
	}
	if s.partition >= int64(len(topic.Partitions)) {
		return s, badQuery{fmt.Errorf("topic %q has no partition %d, only 0 to %d", topic.Topic, s.partition, len(topic.Partitions)-1)}
	}
	text := strings.TrimSpace(v.Query.Get("time"))
	if text == "" {
		return s, nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			s.millis = max(0, at.UnixMilli())
			return s, nil
		}
	}
	return s, badQuery{fmt.Errorf("the time %q must be like 2030-01-31 14:30:00, which is in UTC", text)}
}

type messagePage struct {
	Topic    string
	Newest   bool
	Messages []message
	Scanned  int
	// More goes on where this page ends.
	More string
}

func (v *pageRequest) messages() (any, error) {
	topic, err := v.namedTopic()
	if err != nil {
		return nil, err
	}
	s, err := v.search(topic)
	if err != nil {
		return nil, err
	}
	stretches, err := v.offsetRanges(topic, s)
	if err != nil {
		return nil, err
	}
	page, deadline := messagePage{Topic: topic.Topic, Newest: s.newest()}, time.Now().Add(searchTime)
	var shown pageBudget
	for _, stretch := range stretches {
		err := v.scan(topic, stretch, func(r batch.Record) bool {
			if len(page.Messages) == messagesPerPage && !page.Newest || s.key != "" && time.Now().After(deadline) {
				page.More = v.link("resume", stretch.partition, "at", r.Offset)
				return false
			}
			if page.Scanned++; s.key == "" || string(r.Key) == s.key {
				page.Messages = append(page.Messages, shown.message(stretch.partition, r))
			}
			return true
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read partition %d: %w", stretch.partition, err)
		} else if page.More != "" {
			break
		}
	}
	if page.Newest {
		slices.SortFunc(page.Messages, func(a, b message) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Offset, a.Offset)) })
		page.Messages = page.Messages[:min(len(page.Messages), messagesPerPage)]
	}
	return page, nil
}

// offsetRange is the offsets of one partition that a page reads.
type offsetRange struct {
	partition int32
	from, end int64
}

// offsetRanges returns the ranges that a search must read, in order of partition. None is empty.
func (v *pageRequest) offsetRanges(topic kadm.TopicDetail, s search) (found []offsetRange, err error) {
	starts, ends := v.bounds(topic.Topic, v.admin.ListCommittedOffsets)
	var times kadm.ListedOffsets
	if s.millis >= 0 {
		if times, err = v.admin.ListOffsetsAfterMilli(v.ctx, s.millis, topic.Topic); err != nil {
			return nil, err
		}
	}
	for _, p := range topic.Partitions.Sorted() {
		index := int64(p.Partition)
		from := max(0, s.offset, listed(starts, p.Topic, p.Partition), listed(times, p.Topic, p.Partition))
		if index == s.resume {
			from = max(from, s.at)
		}
		if end := listed(ends, p.Topic, p.Partition); from < end && index >= s.resume && (s.partition < 0 || index == s.partition) {
			found = append(found, offsetRange{p.Partition, from, end})
		}
	}
	if !s.newest() {
		return found, nil
	}
	if len(found) > messagesPerPage {
		v.Errors = append(v.Errors, fmt.Sprintf("These come from the first %d of %d partitions that have records.", messagesPerPage, len(found)))
		found = found[:messagesPerPage]
	}
	// Each partition gets a share of a few pages, and the newest of all are shown.
	for i, f := range found {
		found[i].from = max(f.from, f.end-int64(min(messagesPerPage, 4*messagesPerPage/len(found))))
	}
	return found, nil
}
