package replication

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// fetcherConn is one connection of a fetcher, and so one session at the leader.
type fetcherConn struct {
	*fetcher
	conn   net.Conn
	reader *inbuf.Reader

	// writing is held from choosing a fetch's partitions until it is sent, so that the
	// interrupt for a change that the fetch missed arrives after it.
	writing sync.Mutex
	request []byte
	named   []named
	flushes []*storage.Log

	refused    []metadata.TopicIDPartition
	retryAfter time.Time

	// queue holds, oldest first, the throttled roles that wait their turn to be named.
	queue  []*follower
	queued map[*follower]bool
	alarm  alarm
}

type named struct {
	key  metadata.TopicIDPartition
	role *follower // nil for a partition that has left
}

// interrupt ends the leader's wait when the partitions change, and at intervals as a sign of life.
func (l *fetcherConn) interrupt(ctx context.Context) error {
	ticker := time.NewTicker(min(max(config.ReplicaFetchWaitMax.Get(l.manager.options.Settings), time.Millisecond), l.manager.sessionTimeout/3))
	defer ticker.Stop()
	message := kbin.AppendInt32(nil, stream.Interrupt)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.changed:
		case <-ticker.C:
		}
		l.writing.Lock()
		_, err := l.conn.Write(message)
		l.writing.Unlock()
		if err != nil {
			return err
		}
	}
}

func (l *fetcherConn) fetch() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.chooseNamed()
	l.request, l.flushes = kbin.AppendInt32(l.request, int32(len(l.named))), l.flushes[:0]
	for _, n := range l.named {
		position, flush := stream.FetchPartition{Key: n.key, Flags: stream.Forget}, false
		if n.role != nil {
			if position, flush = n.role.position(); position.Flags&stream.Forget != 0 {
				l.refuse(n.key) // a repair that failed is tried again
			}
		}
		if flush {
			l.flushes = append(l.flushes, n.role.partition.log)
		}
		l.request = position.Append(l.request)
	}
	if err := flushAll(l.flushes); err != nil {
		return err
	}
	_ = l.conn.SetDeadline(time.Now().Add(silenceLimit))
	_, err := l.conn.Write(l.request)
	l.request = l.request[:0]
	return err
}

func (l *fetcherConn) chooseNamed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.refused) > 0 && time.Now().After(l.retryAfter) {
		for _, key := range l.refused {
			l.moved[key] = struct{}{}
		}
		l.refused = nil
	}
	clear(l.named)
	l.named = l.named[:0]
	for key := range l.moved {
		if role := l.followers[key]; role == nil || !l.enqueue(role) {
			l.named = append(l.named, named{key, role})
		}
	}
	slices.SortFunc(l.named, func(a, b named) int { return a.key.Compare(b.key) }) // so that a simulation repeats
	l.nameNextThrottled()
	// Clearing and ranging cost what the map once held, so a large one is not kept.
	if len(l.moved) > 64 {
		l.moved = map[metadata.TopicIDPartition]struct{}{}
	}
	clear(l.moved)
}

func flushAll(logs []*storage.Log) error {
	if len(logs) == 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(parallelFlushes)
	for _, log := range logs {
		group.Go(log.Flush)
	}
	return group.Wait()
}

func (l *fetcherConn) receive() error {
	head, err := l.reader.Next(stream.CountSize)
	if err != nil {
		return err
	}
	for range binary.BigEndian.Uint32(head) {
		if head, err = l.reader.Next(stream.PartitionResponseSize); err != nil {
			return err
		}
		entry := stream.ReadPartitionResponse(head)
		if entry.PayloadSize < 0 {
			return fmt.Errorf("the leader sent an entry of %d bytes", entry.PayloadSize)
		}
		payload, err := l.reader.Next(int(entry.PayloadSize))
		if err != nil {
			return err
		}
		l.deliver(&entry, payload)
	}
	return nil
}

func (l *fetcherConn) deliver(entry *stream.PartitionResponse, payload []byte) {
	l.mu.Lock()
	role := l.followers[entry.Key]
	l.mu.Unlock()
	if role == nil {
		return
	}
	err := role.take(entry, payload)
	role.charge(entry)
	if err != nil && !role.complained {
		role.partition.logger().Warn("cannot copy from the leader for now", zap.Error(err))
	}
	role.complained = err != nil
	if err != nil {
		l.refuse(entry.Key)
		return
	}
	l.mu.Lock()
	l.moved[entry.Key] = struct{}{}
	l.mu.Unlock()
}

// refuse has a partition sit out for a while.
func (l *fetcherConn) refuse(key metadata.TopicIDPartition) {
	if len(l.refused) == 0 {
		l.retryAfter = time.Now().Add(refusedPause)
	}
	l.refused = append(l.refused, key)
}
