package nemesis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
)

type brokers []*harness.Broker

func (bs brokers) String() string {
	var ids []string
	for _, b := range bs {
		ids = append(ids, fmt.Sprint(b.ID))
	}
	return "broker " + strings.Join(ids, ", ")
}

// shuffled returns all brokers, the running ones first.
func (n *Nemesis) shuffled() brokers {
	var up, down brokers
	for _, i := range n.random.Perm(len(n.cluster.Brokers())) {
		if b := n.cluster.Brokers()[i]; n.down[b] {
			down = append(down, b)
		} else {
			up = append(up, b)
		}
	}
	return append(up, down...)
}

// target picks a running broker, with a liking for the controller.
func (n *Nemesis) target(ctx context.Context) (*harness.Broker, error) {
	b := n.shuffled()[0]
	if n.random.IntN(3) == 0 {
		if controller := n.controller(ctx); controller != nil {
			b = controller
		}
	}
	if n.down[b] {
		return nil, errNotNow
	}
	return b, nil
}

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

// kill ends the victims in order. The action that it returns starts them again.
func (n *Nemesis) kill(victims brokers) (string, func() error, error) {
	victims = slices.DeleteFunc(slices.Clone(victims), func(b *harness.Broker) bool { return n.down[b] })
	if len(victims) == 0 {
		return "", nil, errNotNow
	}
	for _, b := range victims {
		if err := n.end(b, b.Kill); err != nil {
			return "", nil, err
		}
	}
	return victims.String(), func() error { return n.launch(victims...) }, nil
}

func (n *Nemesis) terminate(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil {
		return "", nil, err
	}
	return brokers{b}.String(), func() error { return n.launch(b) }, n.end(b, b.Stop)
}

func (n *Nemesis) pause(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil || n.paused[b] || !b.Running() {
		return "", nil, errNotNow
	}
	n.paused[b] = true
	return brokers{b}.String(), func() error {
		if !n.paused[b] {
			return nil
		}
		delete(n.paused, b)
		return b.Resume()
	}, b.Pause()
}

// end stops a broker by the given means.
func (n *Nemesis) end(b *harness.Broker, stop func() error) error {
	if err := n.superviseOne(context.Background(), b); err != nil {
		return err
	}
	n.down[b] = true
	delete(n.paused, b)
	if err := stop(); err != nil && !n.refusedStore(b) {
		return &Violation{"a broker did not stop cleanly", err.Error()}
	}
	return nil
}

// launch returns once the brokers have logged something, and so handle signals.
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

func (n *Nemesis) supervise(ctx context.Context) error {
	var errs []error
	for _, b := range n.cluster.Brokers() {
		errs = append(errs, n.superviseOne(ctx, b))
	}
	return errors.Join(errs...)
}

// superviseOne acts as the operator for a broker that refuses its damaged Raft store. Any other exit is a crash.
func (n *Nemesis) superviseOne(ctx context.Context, b *harness.Broker) error {
	if n.down[b] || b.Running() {
		return nil
	}
	if !n.refusedStore(b) {
		return &Violation{"a broker ended by itself", b.String()}
	}
	if _, err := b.WaitExit(ctx); err != nil {
		return err
	}
	n.note("(operator removes a Raft store)", brokers{b}.String())
	delete(n.badStore, b)
	return errors.Join(os.RemoveAll(disk.MetadataDir(b.DataDir)), n.launch(b))
}

func (n *Nemesis) refusedStore(b *harness.Broker) bool {
	output := strings.TrimSpace(b.LatestLog())
	return n.badStore[b] && strings.Contains(output[strings.LastIndexByte(output, '\n')+1:], "metadata")
}
