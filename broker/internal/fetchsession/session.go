package fetchsession

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Session is the set of partitions that a consumer fetches, with its position in each.
type Session struct {
	id, nextEpoch int32
	byID          bool // topics are named by their IDs
	// full means that the current request named every partition, and gets a response for each.
	full       bool
	watch      *replication.Watch[*Partition]
	partitions map[Key]*Partition
	// active lists the partitions that the next read visits, in the order of the response.
	active []*Partition
}

// Key names a partition as the request did: with its topic's name or with its ID, but not both.
type Key struct {
	Topic     string
	TopicID   metadata.TopicID
	Partition int32
}

// Partition is one partition of a Session.
type Partition struct {
	Key
	// These are the values from the last request that named the partition.
	FetchOffset                                    int64
	CurrentLeaderEpoch, LastFetchedEpoch, MaxBytes int32
	// Result is what the handler has read for the current request.
	Result Result

	cursor            *replication.Cursor[*Partition] // nil until the partition has been found on this broker
	active, forgotten bool
	sent              Offsets // those of the last response
	// redirects counts the reads in a row that have sent the consumer to a follower, at the offset redirectedAt.
	redirects    uint8
	redirectedAt int64
}

// maxRedirects is how often in a row a consumer is sent to a follower before it counts as unable to get there.
const maxRedirects = 3

// IgnoresRedirects notes where the leader's read sends the consumer. It reports whether the consumer has kept coming
// back without reading anything, and then counts afresh.
func (p *Partition) IgnoresRedirects(redirect Redirect) bool {
	if redirect != ToFollower || p.redirectedAt != p.FetchOffset {
		p.redirects, p.redirectedAt = 0, p.FetchOffset
	}
	if redirect == ToFollower {
		p.redirects = (p.redirects + 1) % (maxRedirects + 1)
		return p.redirects == 0
	}
	return false
}

// Result is what a response says about one partition.
type Result struct {
	Err error
	// Topic is the topic's name, even if the request gave its ID.
	Topic   string
	Records storage.Slice
	Aborted []storage.AbortedTxn
	Offsets
	// MaxReadable is the offset below which this consumer may read, by its isolation level.
	MaxReadable int64
	// Diverged means that the consumer has read records that the log no longer has. DivergingEpoch is
	// then the last epoch that they have in common, and DivergingOffset is where it ends (KIP-595).
	Diverged        bool
	DivergingEpoch  int32
	DivergingOffset int64
	// Unless Redirect is NoRedirect, there are no records, and the consumer should ask ReadReplica (KIP-392).
	Redirect    Redirect
	ReadReplica int32
	// FromFollower means that a follower has been read.
	FromFollower bool
}

// Redirect says where a response sends the consumer of a partition.
type Redirect uint8

// The values of Redirect.
const (
	NoRedirect Redirect = iota
	ToFollower
	ToLeader
)

// PreferredReadReplica is the value of the response's field of that name.
func (r *Result) PreferredReadReplica() int32 {
	if r.Redirect == NoRedirect {
		return metadata.NoBroker
	}
	return r.ReadReplica
}

// needsAction reports whether the consumer must act on the result before it can read on. A session repeats such
// a result until then.
func (r *Result) needsAction() bool { return r.Err != nil || r.Diverged || r.Redirect != NoRedirect }

// Offsets are the positions in a partition's log that a response reports.
type Offsets struct{ LogStart, LastStable, HighWatermark int64 }

var unknownOffsets = Offsets{-1, -1, -1}

// Failed returns the Result of a partition that cannot be read.
func Failed(err error) Result { return Result{Err: err, Offsets: unknownOffsets} }

// SentBack returns the Result of a follower that leaves a partition to its leader.
func SentBack(leader int32) Result {
	return Result{Redirect: ToLeader, ReadReplica: leader, Offsets: unknownOffsets}
}

func newSession(byID bool) *Session {
	return &Session{byID: byID, watch: replication.NewWatch[*Partition](), partitions: map[Key]*Partition{}}
}

// ID is the session's ID for the response. It is 0 if the session ends with the current request.
func (s *Session) ID() int32 { return s.id }

// Full reports whether the current request is a full fetch, rather than an incremental one.
func (s *Session) Full() bool { return s.full }

// Len is the number of partitions.
func (s *Session) Len() int { return len(s.partitions) }

// update applies a request: it adds or moves the partitions that it names, and drops the forgotten ones.
func (s *Session) update(request *kmsg.FetchRequest, full bool) {
	s.full, s.nextEpoch = full, s.nextEpoch%math.MaxInt32+1
	for _, topic := range request.Topics {
		for _, requested := range topic.Partitions {
			key := Key{topic.Topic, topic.TopicID, requested.Partition}
			p := s.partitions[key]
			if p == nil {
				p = &Partition{Key: key, sent: unknownOffsets}
				s.partitions[key] = p
			}
			p.FetchOffset, p.MaxBytes = requested.FetchOffset, requested.PartitionMaxBytes
			p.CurrentLeaderEpoch, p.LastFetchedEpoch = requested.CurrentLeaderEpoch, requested.LastFetchedEpoch
			s.activate(p)
		}
	}
	if !full {
		s.forget(request.ForgottenTopics)
	}
}

func (s *Session) forget(topics []kmsg.FetchRequestForgottenTopic) {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			key := Key{topic.Topic, topic.TopicID, partition}
			if p := s.partitions[key]; p != nil {
				p.forgotten = true // The watch may still report it once.
				p.unwatch()
				delete(s.partitions, key)
			}
		}
	}
	s.active = slices.DeleteFunc(s.active, func(p *Partition) bool { return p.forgotten })
}

func (s *Session) activate(p *Partition) {
	if !p.active && !p.forgotten {
		p.active, s.active = true, append(s.active, p)
	}
}

// Active returns the partitions to read, including those that have changed since the last call.
func (s *Session) Active() []*Partition {
	for _, cursor := range s.watch.Take() {
		s.activate(cursor.Owner)
	}
	return s.active
}

// ActivateHung makes the partitions active whose disks hang. Those may be unable to report a change.
func (s *Session) ActivateHung() {
	for _, p := range s.partitions {
		if p.cursor != nil && p.cursor.Partition().IsOnHungDisk() {
			s.activate(p)
		}
	}
}

// Changed receives a value when a watched partition may have changed since the last call of Active.
func (s *Session) Changed() <-chan struct{} { return s.watch.Ready() }

// Watch makes p active whenever the replica changes. To miss no change, call it before reading.
func (s *Session) Watch(p *Partition, replica *replication.Partition) {
	if p.cursor == nil || p.cursor.Partition() != replica {
		p.unwatch()
		p.cursor = s.watch.Add(replica, p)
	}
}

func (p *Partition) unwatch() {
	if p.cursor != nil {
		p.cursor.Close()
		p.cursor = nil
	}
}

func (s *Session) unwatchAll() {
	for _, p := range s.partitions {
		p.unwatch()
	}
}

// Discard drops the results of a read that will not be sent, and releases their records.
func (s *Session) Discard() {
	for _, p := range s.active {
		p.Result.Records.Release()
		p.Result = Result{}
	}
}

// RecordBytes is the size of the records that have been read.
func (s *Session) RecordBytes() (total int) {
	for _, p := range s.active {
		total += p.Result.Records.Len()
	}
	return total
}

// SendsBack reports, after a read, whether the response would send the consumer to some partition's leader.
func (s *Session) SendsBack() bool {
	return slices.ContainsFunc(s.active, func(p *Partition) bool { return p.Result.Redirect == ToLeader })
}

// HasTooManyUnknown reports, after a read, whether the session spends too much memory on partitions
// that it has never been able to read. Any client can name such partitions, without any rights.
func (s *Session) HasTooManyUnknown() bool {
	const maxBytes, bytesPerPartition = 1 << 20, 256
	size := 0
	for _, p := range s.active { // A partition that fails stays active.
		if p.cursor == nil {
			size += bytesPerPartition + len(p.Topic)
		}
	}
	return size > maxBytes
}

// ToSend lists the partitions that belong in the response. An incremental response leaves out those
// about which there is nothing new to say.
func (s *Session) ToSend() []*Partition {
	if s.full {
		return s.active
	}
	return slices.DeleteFunc(slices.Clone(s.active), func(p *Partition) bool {
		r := &p.Result
		return !r.needsAction() && r.Records.Len() == 0 && r.Offsets == p.sent
	})
}

// Sent records that the results are in a response, which now owns their records. Partitions that may
// have more to give stay active. Those that gave records move to the end, so that none is starved by
// the limit on a response's size (KIP-74).
func (s *Session) Sent() {
	var served []*Partition
	unserved := s.active[:0]
	for _, p := range s.active {
		r := p.Result
		p.Result, p.sent = Result{}, r.Offsets
		switch {
		case r.Records.Len() > 0:
			served = append(served, p)
		case r.needsAction() || p.FetchOffset < r.MaxReadable:
			unserved = append(unserved, p)
		default:
			p.active = false
		}
	}
	unserved = append(unserved, served...)
	s.active = unserved
}
