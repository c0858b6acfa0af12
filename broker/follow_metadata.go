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

// followMetadata applies the present metadata, and then each change until the broker closes.
//
// The replicas apply a change in the background. One goroutine passes changes on as they come, and
// another waits for them to be finished, so that a slow disk holds up no later change.
func (s *server) followMetadata() error {
	var ctx context.Context
	ctx, s.stopApplying = context.WithCancel(context.Background())
	changes := s.node.Subscribe()
	beginNext := func() (metadataUpdate, error) {
		image, delta, err := changes.Next(ctx)
		if err == nil {
			s.replicas.Apply(image, delta)
			s.groups.MetadataChanged(image, delta)
		}
		return metadataUpdate{image, delta}, err
	}
	first, err := beginNext()
	if err == nil {
		err = s.finishUpdate(first)
	}
	if err != nil {
		changes.Close()
		return err
	}
	close(s.joined)
	s.view.stored.Store(nil)
	s.applier.Go(func() {
		s.metrics.KeepHistory(ctx, func(topic string) bool { return s.node.Image().TopicNamed(topic) != nil })
	})
	unfinished := make(chan metadataUpdate, 1)
	s.applier.Go(func() {
		defer close(unfinished)
		defer changes.Close()
		for ctx.Err() == nil {
			update, err := beginNext()
			if err != nil {
				if ctx.Err() == nil {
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
	s.applier.Go(func() {
		for update := range unfinished {
			if err := s.finishUpdate(update); err != nil {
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
func (s *server) finishUpdate(update metadataUpdate) error {
	if err := s.replicas.AwaitApplied(context.Background(), update.image.Version()); err != nil {
		return err
	}
	return s.node.Lifecycle.RecordLogsCreated(update.image, update.delta)
}
