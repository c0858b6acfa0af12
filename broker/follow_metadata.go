package broker

import (
	"context"
	"sync"

	"github.com/ikada-io/ikada/metadata"
)

// metadataUpdate is an image, and what has changed in it since the last update.
type metadataUpdate struct {
	image *metadata.Image
	delta metadata.Delta
}

// followMetadata applies the present metadata and marks the broker as joined. It then applies each
// change in the background, until the services close.
//
// The replicas apply a change in the background. One goroutine passes changes on as they come, and
// another waits for them to be finished, so that a slow disk holds up no later change.
func (s *server) followMetadata(v *services) error {
	changes := s.node.Subscribe()
	var recordMu sync.Mutex // Calls that overlapped could lower the recorded version.
	record := func(update metadataUpdate) error {
		recordMu.Lock()
		defer recordMu.Unlock()
		return s.node.Lifecycle.RecordLogsCreated(update.image, update.delta)
	}
	beginNext := func() (metadataUpdate, error) {
		image, delta, err := changes.Next(v.ctx)
		if err == nil {
			if delta.All || len(delta.Configs) > 0 {
				s.descriptors.SetFetchers(fetchersPerLeader(v.settings.For(image)))
			}
			if awaitNewLogs := v.replicas.Apply(image, delta); awaitNewLogs != nil {
				s.recordNewLogs(v, metadataUpdate{image, delta}, awaitNewLogs, record)
			}
			v.groups.MetadataChanged(image, delta)
		}
		return metadataUpdate{image, delta}, err
	}
	first, err := beginNext()
	if err == nil {
		err = finishUpdate(v, first, record)
	}
	if err != nil {
		changes.Close()
		return err
	}
	s.joined.Store(v)
	close(s.hasJoined)
	unfinished := make(chan metadataUpdate, 1)
	v.background.Go(func() {
		defer close(unfinished)
		defer changes.Close()
		for v.ctx.Err() == nil {
			update, err := beginNext()
			if err != nil {
				if v.ctx.Err() == nil {
					s.fail(err)
				}
				return
			}
			select {
			case earlier := <-unfinished:
				earlier.delta.Merge(update.delta)
				update.delta = earlier.delta
			default:
			}
			unfinished <- update
		}
	})
	v.background.Go(func() {
		for update := range unfinished {
			if err := finishUpdate(v, update, record); err != nil {
				s.fail(err)
				return
			}
		}
	})
	return nil
}

// finishUpdate waits until the replicas have applied an update, and then records that its logs exist.
// It does so even while the broker stops, because after a restart the controller does not count on a
// log whose creation was not recorded.
//
// The record is a single metadata version. While a slow disk holds up one update, the partitions of later
// ones already take writes, so recordNewLogs moves the version past it. If the broker then crashes, a log
// that it never created counts as lost, and a partition without another replica waits for an unclean
// election although it was never written. That is better than the opposite mistake, in which a lost log
// passes for one that was never created, and the controller elects an empty one.
func finishUpdate(v *services, update metadataUpdate, record func(metadataUpdate) error) error {
	if err := v.replicas.AwaitApplied(context.Background(), update.image.Version()); err != nil {
		return err
	}
	return record(update)
}

// recordNewLogs records in the background that an update's new logs exist, as soon as they do, even
// if earlier updates are unfinished.
func (s *server) recordNewLogs(v *services, update metadataUpdate, awaitNewLogs func() error, record func(metadataUpdate) error) {
	var delta metadata.Delta
	delta.Merge(update.delta) // This is a copy, because later updates may be merged into the original.
	v.background.Go(func() {
		err := awaitNewLogs()
		if err == nil {
			err = record(metadataUpdate{update.image, delta})
		}
		if err != nil {
			s.fail(err)
		}
	})
}
