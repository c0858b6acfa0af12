package nemesis

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
)

// The faults in this file cut the power of brokers that have disks of their own. A broker that is down can lose
// power too, and with it whatever it left in the page cache.

func (n *Nemesis) cutPowerOfOne(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil || n.random.IntN(4) == 0 {
		b = n.someBrokers()[0]
	}
	return n.powerOff(brokers{b})
}

// cutPowerOfTwo acts on a healthy cluster, where each partition has a third replica in sync. So even a topic that
// does not sync its writes must keep them.
func (n *Nemesis) cutPowerOfTwo(context.Context) (string, func() error, error) {
	return n.powerOff(n.shuffled()[:2])
}

func (n *Nemesis) cutPowerOfSeveral(context.Context) (string, func() error, error) {
	all := n.shuffled()
	n.beginOutage()
	return n.powerOff(all[:2+n.random.IntN(len(all)-2)])
}

func (n *Nemesis) cutPowerOfAll(context.Context) (string, func() error, error) {
	n.beginOutage()
	return n.powerOff(n.shuffled())
}

func (n *Nemesis) beginOutage() {
	n.inOutage = true
	n.history.Add(history.Event{Kind: history.Outage})
}

// powerOff cuts the power of the targets. The function that it returns starts those that were running.
func (n *Nemesis) powerOff(targets brokers) (string, func() error, error) {
	if err := n.supervise(); err != nil {
		return "", nil, err
	}
	running := slices.DeleteFunc(slices.Clone(targets), func(b *harness.Broker) bool { return n.down[b] })
	detail := targets.String()
	if n.random.IntN(2) == 0 {
		detail += ", with some pages written back"
		if err := targets.each(n.writeBackSome); err != nil {
			return "", nil, err
		}
	}
	// A disk in memory syncs in microseconds. A stall leaves time to acknowledge something that is not on it yet.
	if n.random.IntN(2) == 0 {
		stall := n.spread(5*time.Millisecond, 500*time.Millisecond)
		detail += fmt.Sprintf(", after a stall of %v", stall)
		if err := n.slow(targets, forever); err != nil {
			return "", nil, err
		}
		time.Sleep(stall)
	}
	if err := n.disks.CutPower(targets...); err != nil {
		return "", nil, err
	}
	for _, b := range running {
		n.down[b] = true
	}
	for _, b := range running {
		if err := n.end(b, (*harness.Broker).Kill); err != nil { // it is dead, but may have stopped first
			return "", nil, err
		}
	}
	return detail, func() error { return n.relaunch(running, n.cutPower) }, nil
}

// cutPower is a way to stop one broker.
func (n *Nemesis) cutPower(b *harness.Broker) error { return n.disks.CutPower(b) }

// writeBackSome has the kernel write a page near the end of some of the files that were changed lately, so that a
// power cut leaves more than a prefix of them.
func (n *Nemesis) writeBackSome(b *harness.Broker) error {
	const page = 4096
	if err := n.thaw(b); err != nil {
		return err
	}
	for _, path := range disk.Files(b.DataDir, "*") {
		info, err := os.Stat(path)
		if err != nil || time.Since(info.ModTime()) > time.Minute || n.random.IntN(2) == 0 {
			continue
		}
		at := max(0, info.Size()-1-n.random.Int64N(4*page)) / page * page
		if err := n.disks.Of[b].WriteBack(path, at, page); err != nil && !errors.Is(err, fs.ErrNotExist) && !n.mayStop[b] {
			return err
		}
	}
	time.Sleep(tick) // for one of the broker's syncs to commit the new sizes
	return nil
}
