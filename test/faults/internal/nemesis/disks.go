package nemesis

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// Disk is the file system of one broker. It is a harness.Disk, which exists only on Linux.
type Disk interface {
	Fill(leave int64) error
	Free() error
	Slow(latency time.Duration) error
	Thaw() error
	Fail() error
	Remount() error
	Sync() error
	WriteBack(path string, offset, length int64) error
}

// Disks are the brokers' own file systems. The zero value means that they have none.
type Disks struct {
	Of map[*harness.Broker]Disk
	// CutPower is that of the harness's Cluster.
	CutPower func(...*harness.Broker) error
}

const (
	// reserve is the free space at which a broker counts its disk as full. It may use three quarters of it.
	reserve = 64 << 20
	// forever outlasts every fault.
	forever = time.Hour
)

// thaw ends any slowness of a broker's disk. It precedes whatever would otherwise wait for that disk, such as
// the end of the broker's process.
func (n *Nemesis) thaw(b *harness.Broker) error {
	if d := n.disks.Of[b]; d != nil {
		return d.Thaw()
	}
	return nil
}

// slowDisks gives some disks a latency, on either side of the one at which a broker hands its replicas over.
func (n *Nemesis) slowDisks(context.Context) (string, func() error, error) {
	targets, latency := n.someBrokers(), n.spread(10*time.Millisecond, 1500*time.Millisecond)
	return fmt.Sprintf("%s, by up to %v", targets, latency), func() error { return targets.each(n.thaw) }, n.slow(targets, latency)
}

func (n *Nemesis) hangDisks(context.Context) (string, func() error, error) {
	targets := n.someBrokers()
	return targets.String(), func() error { return targets.each(n.thaw) }, n.slow(targets, forever)
}

func (n *Nemesis) slow(targets brokers, latency time.Duration) error {
	return targets.each(func(b *harness.Broker) error { return n.disks.Of[b].Slow(latency) })
}

// fillDisks fills some disks to within the reserve, which no broker may fail for.
func (n *Nemesis) fillDisks(context.Context) (string, func() error, error) {
	return n.fill(n.someBrokers(), reserve/4+n.random.Int64N(reserve*3/4))
}

// exhaustDisks takes the reserve too. A write can then fail, after which the broker stops.
func (n *Nemesis) exhaustDisks(context.Context) (string, func() error, error) {
	targets := n.someBrokers()
	for _, b := range targets {
		n.mayStop[b] = true
	}
	return n.fill(targets, n.random.Int64N(2)*n.random.Int64N(256<<10))
}

func (n *Nemesis) fill(targets brokers, leave int64) (string, func() error, error) {
	err := targets.each(func(b *harness.Broker) error { return errors.Join(n.thaw(b), n.disks.Of[b].Fill(leave)) })
	return fmt.Sprintf("%s, to %d free bytes", targets, leave), func() error { return targets.each(n.free) }, err
}

// free gives a broker's disk back its space and its speed.
func (n *Nemesis) free(b *harness.Broker) error {
	d := n.disks.Of[b]
	if d == nil {
		return nil
	}
	if err := d.Thaw(); err != nil {
		return err
	}
	// Another fault may have freed the space already, or a power cut.
	if err := d.Free(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// failDisk makes every operation on one broker's disk fail. The broker has no other, so it must stop. The disk
// comes back without what had not been synced. A broker that has not joined yet is left out: while it cannot reach
// the controller it does not use its disk, and so has nothing to notice.
func (n *Nemesis) failDisk(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil || n.paused[b] || !strings.Contains(b.LatestLog(), "serving clients") {
		return "", nil, errNotNow
	}
	began := time.Now()
	if err := n.disks.Of[b].Fail(); err != nil {
		return "", nil, err
	}
	n.down[b] = true
	// No fault is undone meanwhile, since that might touch the failed disk.
	for ; b.Running(); time.Sleep(tick) {
		if err := ctx.Err(); err != nil {
			return "", nil, err
		}
		if time.Since(began) > HealTimeout {
			return "", nil, &Violation{"a broker runs on without a disk", b.String()}
		}
	}
	if !stoppedWithError(b) {
		return "", nil, &Violation{"a broker did not report its failed disk", b.String()}
	}
	detail := fmt.Sprintf("%s, which stopped after %v", brokers{b}, time.Since(began).Round(tick))
	return detail, func() error { return n.relaunch(brokers{b}, n.cutPower) }, n.disks.Of[b].Remount()
}
