package nemesis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func (n *Nemesis) killOne(context.Context) (string, func() error, error) {
	return n.kill(n.shuffled()[:1])
}

func (n *Nemesis) killController(ctx context.Context) (string, func() error, error) {
	controller := n.controller(ctx)
	if controller == nil {
		return "", nil, errNotNow
	}
	return n.kill(brokers{controller})
}

func (n *Nemesis) killSeveral(context.Context) (string, func() error, error) {
	all := n.shuffled()
	return n.kill(all[:2+n.random.IntN(len(all)-2)])
}

func (n *Nemesis) killAll(context.Context) (string, func() error, error) { return n.kill(n.shuffled()) }

func (n *Nemesis) kill(targets brokers) (string, func() error, error) {
	return n.endAll(targets, (*harness.Broker).Kill)
}

// endAll stops or kills the targets in order. The function that it returns starts them again.
func (n *Nemesis) endAll(targets brokers, stop func(*harness.Broker) error) (string, func() error, error) {
	targets = slices.DeleteFunc(slices.Clone(targets), func(b *harness.Broker) bool { return n.down[b] })
	if len(targets) == 0 {
		return "", nil, errNotNow
	}
	for _, b := range targets {
		if err := n.end(b, stop); err != nil {
			return "", nil, err
		}
	}
	return targets.String(), func() error { return n.relaunch(targets, (*harness.Broker).Kill) }, nil
}

// relaunch starts brokers. Sometimes it ends one of them again, by the given means, while it recovers its logs,
// registers or repairs.
func (n *Nemesis) relaunch(bs brokers, again func(*harness.Broker) error) error {
	if err := n.launch(bs...); err != nil || len(bs) == 0 || n.planning || n.random.IntN(4) > 0 {
		return err
	}
	b := bs[n.random.IntN(len(bs))]
	time.Sleep(time.Duration(n.random.IntN(40)*n.random.IntN(40)) * time.Millisecond)
	if err := n.end(b, again); err != nil {
		return err
	}
	n.note("(ended again while starting)", brokers{b}.String())
	return n.launch(b)
}

func (n *Nemesis) terminate(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil {
		return "", nil, err
	}
	return n.endAll(brokers{b}, (*harness.Broker).Stop)
}

func (n *Nemesis) terminateAll(context.Context) (string, func() error, error) {
	return n.endAll(n.shuffled(), (*harness.Broker).Stop)
}

func (n *Nemesis) pause(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil || n.paused[b] || !b.Running() {
		return "", nil, errNotNow
	}
	if err := errors.Join(n.thaw(b), b.Pause()); !b.Running() { // it had no space
		return "", nil, errNotNow
	} else if err != nil {
		return "", nil, err
	}
	n.paused[b] = true
	return brokers{b}.String(), func() error {
		if !n.paused[b] {
			return nil
		}
		delete(n.paused, b)
		return b.Resume()
	}, nil
}

// end stops a broker by the given means.
func (n *Nemesis) end(b *harness.Broker, stop func(*harness.Broker) error) error {
	if err := errors.Join(n.supervise(), n.thaw(b)); err != nil {
		return err
	}
	n.down[b] = true
	delete(n.paused, b)
	err := stop(b)
	if n.mayStop[b] && !b.Running() && stoppedForSpace(b) { // before it was told to, or in its last writes
		return nil
	}
	if err != nil {
		return &Violation{"a broker did not stop cleanly", err.Error()}
	}
	return nil
}

// launch starts brokers, and returns once they have logged something, which shows that they handle signals.
func (n *Nemesis) launch(bs ...*harness.Broker) error {
	for _, b := range bs {
		if err := b.Launch(); err != nil {
			return err
		}
		delete(n.down, b)
	}
	for _, b := range bs {
		for limit := time.Now().Add(5 * time.Second); b.Running() && b.LatestLog() == "" && time.Now().Before(limit); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}
