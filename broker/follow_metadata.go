package broker

import (
	"context"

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
	beginNext := func() (metadataUpdate, error) {
		image, delta, err := changes.Next(v.ctx)
		if err == nil {
			v.replicas.Apply(image, delta)
			v.groups.MetadataChanged(image, delta)
		}
		return metadataUpdate{image, delta}, err
	}
	first, err := beginNext()
	if err == nil {
		err = s.finishUpdate(v, first)
	}
	if err != nil {
		changes.Close()
		return err
	}
	s.joined.Store(v)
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
			if err := s.finishUpdate(v, update); err != nil {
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
// The record is a single metadata version, so it cannot pass an update that a slow disk holds up, while
// partitions created later already take writes. If the broker then crashes and also loses the log of such
// a partition, the controller takes that log for one that was never created. Should no other replica have
// the records, it elects a leader without waiting for the operator to accept the loss.
func (s *server) finishUpdate(v *services, update metadataUpdate) error {
	if err := v.replicas.AwaitApplied(context.Background(), update.image.Version()); err != nil {
		return err
	}
	return s.node.Lifecycle.RecordLogsCreated(update.image, update.delta)
}
