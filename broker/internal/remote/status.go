package remote

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
)

// downloadFailure is the last download for a reader that failed, until the same one succeeds.
type downloadFailure struct {
	mu           sync.Mutex
	key          cacheKey
	err          error
	at, loggedAt time.Time
}

// failureMemory is how long a failed download is reported if nobody tries it again.
const failureMemory = time.Minute

func (s *Service) noteDownload(key cacheKey, err error) {
	f := &s.downloadFailure
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		if f.key == key {
			f.err = nil
		}
		return
	}
	f.key, f.err, f.at = key, err, time.Now()
	if s.counters.failures.Add(1); time.Since(f.loggedAt) >= time.Minute {
		f.loggedAt = f.at
		s.Logger.Warn("cannot read from the object store", zap.Error(err))
	}
}

// Status is a broker's view of its work with object stores. It is sent between brokers.
type Status struct {
	// Lag is the age of the oldest record that a restore would not bring back, and Slowest its partition.
	Lag     time.Duration `cbor:"1,keyasint,omitempty"`
	Slowest string        `cbor:"2,keyasint,omitempty"`
	// Behind counts the partitions that have such records.
	Behind int `cbor:"3,keyasint,omitempty"`
	// Failing counts the partitions whose last round failed, and Failure says why the first of them did.
	Failing int    `cbor:"5,keyasint,omitempty"`
	Failure string `cbor:"6,keyasint,omitempty"`
	// ReadFailure says why a recent download failed.
	ReadFailure string `cbor:"7,keyasint,omitempty"`
	// These count from the broker's start.
	UploadedBytes   int64 `cbor:"8,keyasint,omitempty"`
	DownloadedBytes int64 `cbor:"9,keyasint,omitempty"`
	Failures        int64 `cbor:"10,keyasint,omitempty"`
	CacheBytes      int64 `cbor:"11,keyasint,omitempty"`
}

// Status makes no request, and takes no lock that is held during one.
func (s *Service) Status() Status {
	status := Status{
		UploadedBytes: s.counters.uploaded.Load(), DownloadedBytes: s.counters.downloaded.Load(), Failures: s.counters.failures.Load(),
		CacheBytes: s.manifests.size() + s.chunks.size(),
	}
	f := &s.downloadFailure
	f.mu.Lock()
	if f.err != nil && time.Since(f.at) < failureMemory {
		status.ReadFailure = f.err.Error()
	}
	f.mu.Unlock()

	image := s.Image()
	store := image.OwnStore()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(s.partitions), metadata.TopicIDPartition.Compare) {
		p, topic := s.partitions[key], image.Topic(key.Topic)
		if topic == nil || !p.leader.IsCurrent() {
			continue
		}
		name := func() string { return fmt.Sprintf("partition %d of topic %s", key.Partition, topic.Name) }
		if age := p.lag.age(store, p.failure != nil); age > 0 {
			if status.Behind++; age > status.Lag {
				status.Lag, status.Slowest = age, name()
			}
		}
		if p.failure != nil {
			if status.Failing++; status.Failure == "" {
				status.Failure = fmt.Sprintf("%s: %v", name(), p.failure)
			}
		}
	}
	return status
}
