package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// This file moves records from the state Archiving to their group's dead-letter topic (KIP-1191).

const maxArchiveBackoff = time.Second

// deadLetterRequest asks the leader of a dead-letter topic's partition to append a batch.
type deadLetterRequest struct {
	Partition metadata.TopicIDPartition `cbor:"1,keyasint"`
	Batch     []byte                    `cbor:"2,keyasint"`
}

// startArchiving has a partition's archiving records written. The group's goroutine calls it, and holds mu.
func (g *shareGroup) startArchiving(p *sharePartition) {
	if g.archiving[p] = struct{}{}; !g.archiverRuns {
		g.archiverRuns = true
		g.manager.goroutines.Go(g.runArchiver)
	}
}

// runArchiver writes dead letters until there are none left. If that fails and the group has no session
// here, it leaves them to whoever claims the partition next.
func (g *shareGroup) runArchiver() {
	ctx, backoff, warnings := g.manager.ctx, notify.Backoff{Limit: maxArchiveBackoff}, rate.Sometimes{Interval: time.Minute}
	for giveUp := false; ; {
		partitions := g.toArchive(giveUp)
		if len(partitions) == 0 {
			return
		}
		var failure error
		for _, p := range partitions {
			err := g.archive(ctx, p)
			failure = cmp.Or(err, failure)
			g.mu.Lock()
			p.archiveFailure = err
			g.mu.Unlock()
		}
		if giveUp = ctx.Err() != nil || failure != nil && g.users.Load() == 0; giveUp || failure == nil {
			backoff.Reset()
			continue
		}
		warnings.Do(func() {
			g.logger.Warn("cannot write to a share group's dead-letter topic; its partitions stop once too many records wait for that", zap.Error(failure))
		})
		backoff.Wait(ctx, nil)
	}
}

// toArchive returns the partitions that have archiving records. If it returns none, the archiver must end.
func (g *shareGroup) toArchive(giveUp bool) []*sharePartition {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.archiving, func(p *sharePartition, _ struct{}) bool {
		return giveUp || p.dropped != nil || !p.leader.IsCurrent() || len(p.records.Archiving()) == 0
	})
	if g.archiverRuns = len(g.archiving) > 0; !g.archiverRuns {
		notify.Poke(g.wake)
	}
	return slices.Collect(maps.Keys(g.archiving))
}

// archive writes one batch of a partition's dead letters, and finishes their records.
func (g *shareGroup) archive(ctx context.Context, p *sharePartition) error {
	m, settings := g.manager, g.manager.settingsOf(g.id)
	var topic *metadata.Topic
	if settings.DeadLetterTopic != "" {
		var err error
		if topic, err = m.deadLetterTopic(ctx, settings.DeadLetterTopic); err != nil {
			return err
		}
	}
	// The records are stored as archiving first, so that no later leader delivers a dead letter again.
	g.mu.Lock()
	ranges, write := p.records.Archiving(), g.nextWrite()
	g.markDirty(p)
	g.mu.Unlock()
	waiting, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if g.awaitStored(waiting, p, write) != nil {
		return nil // That is not the dead-letter topic's failure, and has taken its time.
	}

	var written []inflight.Span
	if topic == nil { // The group no longer has a dead-letter topic.
		for _, r := range ranges {
			written = append(written, inflight.Span{First: r.First, Last: r.Last})
		}
	} else {
		var err error
		if written, err = g.sendDeadLetters(ctx, p, ranges, topic, settings.DeadLetterCopy); err != nil {
			return fmt.Errorf("writing to %s: %w", topic.Name, err)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p.records.Archived(written)
	g.changed(p)
	return nil
}

// deadLetterTopic returns the topic, after creating it if that is allowed. It fails unless the topic is
// meant for dead letters, because the broker writes to it without regard to ACLs.
func (m *Manager) deadLetterTopic(ctx context.Context, name string) (*metadata.Topic, error) {
	settings := m.options.Settings()
	if prefix := config.DeadLetterTopicPrefix.Get(settings); !strings.HasPrefix(name, prefix) {
		return nil, fmt.Errorf("the name %s does not start with %q (errors.deadletterqueue.topic.name.prefix)", name, prefix)
	}
	if m.options.Image().TopicNamed(name) == nil && config.DeadLetterAutoCreate.Get(settings) {
		creating, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err := m.options.CreateTopic(creating, name, map[string]string{config.DeadLetterQueueKey: "true"})
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return nil, fmt.Errorf("creating %s: %w", name, err)
		}
	}
	topic := m.options.Image().TopicNamed(name)
	if topic == nil {
		return nil, fmt.Errorf("there is no topic %s; create it, or set errors.deadletterqueue.auto.create.topics.enable", name)
	}
	if !m.topicSettings(topic).DeadLetterQueue {
		return nil, fmt.Errorf("topic %s does not have %s=true", name, config.DeadLetterQueueKey)
	}
	return topic, nil
}

func (m *Manager) topicSettings(topic *metadata.Topic) config.Topic {
	return m.options.Settings().Topic(m.options.Image().Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic.Name}))
}

// sendDeadLetters writes one batch for the first of the ranges, and returns the offsets that it covers.
func (g *shareGroup) sendDeadLetters(
	ctx context.Context, p *sharePartition, ranges []inflight.Range, topic *metadata.Topic, withCopies bool,
) ([]inflight.Span, error) {
	m, image := g.manager, g.manager.options.Image()
	source := image.Topic(p.key.Topic)
	target := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: p.key.Partition % topic.PartitionCount})
	if source == nil || target == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	letters := deadLetters{
		group: g.id, topic: source.Name, partition: p.key.Partition, pending: ranges,
		now: time.Now(), maxBytes: int(m.topicSettings(topic).MaxMessageBytes),
	}
	for letters.hasRoom() {
		if !withCopies {
			letters.add(nil, nil)
		} else if err := letters.addCopies(p.leader, m.options.Decompression); err != nil {
			return nil, err
		}
	}
	_, err := m.send(ctx, target.Leader, PeerRequest{DeadLetters: &deadLetterRequest{target.Key, batch.Build(letters.records)}})
	return letters.covered, err
}

// appendDeadLetters serves a deadLetterRequest as a produce with acks=all.
func (m *Manager) appendDeadLetters(ctx context.Context, request *deadLetterRequest) error {
	leader, err := m.options.Replicas.Leader(ctx, request.Partition, -1)
	if err != nil {
		return err
	}
	settings := leader.Settings()
	b, err := batch.Validate(request.Batch, batch.Rules{
		MaxBytes: int(settings.MaxMessageBytes), RequireKeys: settings.Compact, AllowZstd: true,
		Compression: settings.Compression, CompressionLevel: settings.CompressionLevel(), LogAppendTime: settings.LogAppendTime,
		Now: time.Now(), MaxBeforeMs: settings.TimestampBeforeMaxMs, MaxAfterMs: settings.TimestampAfterMaxMs,
		Memory: m.options.Decompression, Cancel: ctx.Done(),
	})
	if err != nil {
		return err
	}
	appended, err := leader.Append(b, replication.AckAll)
	if err != nil {
		return err
	}
	return leader.Await(ctx, appended.EndOffset, replication.AckAll)
}
