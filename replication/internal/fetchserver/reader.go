package fetchserver

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// maxReaderResponseBytes is the largest response that the reader sends itself. While it sends, it
// reads neither acknowledgements nor the interrupts that show the follower to be alive.
const maxReaderResponseBytes = 256 << 10

// serveNext handles the follower's next message.
func (s *Session) serveNext() error {
	count, err := s.readCount()
	switch {
	case err != nil:
		return err
	case count == stream.Interrupt:
		s.interrupted.Store(true)
		if s.unpark() {
			s.respondOrPark(s.sendFromReader)
		}
		return nil
	case count == stream.Acknowledge && s.version != stream.V1:
		return s.readAcknowledgements()
	case count < 0:
		return fmt.Errorf("a fetch has the unknown count %d", count)
	}
	s.interrupted.Store(false)
	credit, err := s.readFetch(count)
	if err != nil {
		return err
	}
	// If there was credit already, it is either parked or in use, and its user parks it afterwards.
	if credit > 0 && s.credit.Add(credit) == credit || s.unpark() {
		s.respondOrPark(s.sendFromReader)
	}
	return nil
}

func (s *Session) readCount() (int32, error) {
	data, err := s.reader.Next(stream.CountSize)
	if err != nil {
		return 0, err
	}
	return int32(binary.BigEndian.Uint32(data)), nil
}

// readFetch returns how many more responses the fetch allows.
func (s *Session) readFetch(count int32) (credit int32, err error) {
	now := time.Now()
	s.recordFetch(now)
	s.mu.Lock()
	s.pace.onFetch(now)
	s.pipeline.readingFetch = true
	credit = s.resizeWindow()
	if s.quickBytes = min(s.pace.roundBytes/4, maxReaderResponseBytes); s.pipeline.window > 1 {
		s.quickBytes = 0 // The follower may be writing a large fetch, and reading nothing until that has been read.
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pipeline.readingFetch = false
		s.updateCongestion()
	}()
	for range count {
		data, err := s.reader.Next(s.version.FetchPartitionSize())
		if err != nil {
			return 0, err
		}
		request := stream.ReadFetchPartition(data, s.version)
		if request.Flags&^stream.KnownFlags != 0 {
			return 0, fmt.Errorf("a fetch has the unknown flags %#x", request.Flags)
		}
		s.mu.Lock()
		s.update(request, now)
		s.mu.Unlock()
	}
	if s.version == stream.V1 {
		return credit, nil
	}
	return credit, s.readAcknowledgements()
}

func (s *Session) readAcknowledgements() error {
	count, err := s.readCount()
	if err != nil || count == 0 {
		return err
	}
	if count < 0 {
		return fmt.Errorf("the follower sent %d acknowledgements", count)
	}
	now := time.Now()
	for range count {
		data, err := s.reader.Next(stream.AcknowledgementSize)
		if err != nil {
			return err
		}
		s.acknowledge(stream.ReadAcknowledgement(data), now)
	}
	return nil
}

// acknowledge raises the durable offset of the partition's last fetch, if that was of the same epoch.
func (s *Session) acknowledge(a stream.Acknowledgement, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.followers[a.Key]; f != nil && f.request.LeaderEpoch == a.LeaderEpoch {
		f.acknowledge(a.DurableOffset, now)
	} else if request, waiting := s.awaitingEpoch[a.Key]; waiting && request.LeaderEpoch == a.LeaderEpoch {
		request.DurableOffset = a.DurableOffset
		s.awaitingEpoch[a.Key] = request
	}
}

// sendFromReader sends a response, or has the responder send it if that could take long.
func (s *Session) sendFromReader(response *zerocopy.Message) {
	if response.Len() <= s.quickBytes {
		s.send(response)
		return
	}
	select {
	case s.large <- response:
	case <-s.done:
		s.finishSending(response, nil)
	}
}
