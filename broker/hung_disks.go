package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// stuckRequestAge is how long a request must have run to be taken for one that waits for a hung disk.
	stuckRequestAge = time.Second
	// A broker that has been stopping for abandonAfter ends without closing its files, once a disk has been
	// hung for abandonHungFor.
	abandonAfter   = controlledShutdownTimeout + drainTimeout
	abandonHungFor = 2 * time.Second
)

// watchDisks returns the machine with a file system that shows which of a broker's disks are slow.
func watchDisks(machine env.Env, node config.Node, log *zap.Logger) env.Env {
	machine.Disks = diskwatch.New(machine.FS, append(slices.Clone(node.LogDirs), node.MetadataDir), log.Named("storage"))
	machine.FS = machine.Disks.FS()
	return machine
}

// releaseStuckClients closes the connections that may be stuck in a partition which another broker has taken
// over, until the services close.
func (s *server) releaseStuckClients(v *services) {
	var again <-chan time.Time
	for {
		select {
		case <-v.replicas.ClientsStuck():
			again = time.After(stuckRequestAge) // By then the requests that have only just got stuck are old enough.
		case <-again:
		case <-v.ctx.Done():
			return
		}
		if closed := s.clients.CloseStuck(stuckRequestAge); closed > 0 {
			s.log.Warn("closed connections that may be waiting for a hung disk, so that their clients find the new leaders", zap.Int("connections", closed))
		}
	}
}

// runWatched is run with the disks watched. No call to a hung disk can be interrupted, so a server that cannot
// stop for that reason is abandoned: its goroutines go on with the stop if the disk ever answers.
func (s *server) runWatched() error {
	ctx, finished := context.WithCancel(context.Background())
	var err error
	go func() {
		defer finished()
		err = s.run()
	}()
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		s.env.Disks.Run(ctx)
	}()
	<-s.ctx.Done()
	for pause := abandonAfter; notify.Sleep(ctx, pause, nil); pause = abandonHungFor / 8 {
		if disk := s.env.Disks.Hung(); disk.HungFor() >= abandonHungFor {
			s.node.Leave()
			if errors.Is(context.Cause(s.ctx), errKilled) {
				return nil
			}
			return fmt.Errorf("the disk that holds %s hangs, so the broker has stopped without closing its logs; it recovers them at its next start", disk.Dir())
		}
	}
	<-watched
	return err
}
