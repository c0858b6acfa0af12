package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// ErrNoTUN means that this machine or user cannot slow a link down.
var ErrNoTUN = errors.New("slow links need Linux and access to /dev/net/tun")

// Slowness describes a slow link.
type Slowness struct {
	// Delay is added to each packet.
	Delay time.Duration
	// Jitter is the most that is added besides. The amount changes that often, and packets keep their order.
	Jitter time.Duration
	// BytesPerSecond is the bandwidth, which both directions share. Zero means no limit.
	BytesPerSecond int
}

func (s Slowness) String() string {
	if s.BytesPerSecond == 0 {
		return fmt.Sprintf("%v of delay", s.Delay)
	}
	return fmt.Sprintf("%v of delay and %d bytes/s", s.Delay, s.BytesPerSecond)
}

// A packet is dropped if it would wait longer than maxBacklog for the bandwidth, or if maxPackets are under way.
const (
	maxBacklog = time.Second
	maxPackets = 1 << 14
)

// SlowLinks slows down all packets between b and the others, until restore is called. Cuts still apply. If two
// calls cover one link, only the earlier has an effect on it.
func (c *Cluster) SlowLinks(s Slowness, b *Broker, others ...*Broker) (restore func() error, err error) {
	return c.slowLinks(s, b.ID, idsOf(others))
}

// SlowBrokerLinks is SlowLinks for all packets between brokers.
func (c *Cluster) SlowBrokerLinks(s Slowness) (restore func() error, err error) {
	var restores []func() error
	restore = func() (err error) {
		for _, one := range restores {
			err = errors.Join(err, one())
		}
		return err
	}
	for brokers := c.Brokers(); len(brokers) > 1; brokers = brokers[1:] {
		one, err := c.SlowLinks(s, brokers[0], brokers[1:]...)
		if err != nil {
			return nil, errors.Join(err, restore())
		}
		restores = append(restores, one)
	}
	return restore, nil
}

// SlowHost is SlowLinks between b and all else, which includes this process with its children.
func (c *Cluster) SlowHost(s Slowness, b *Broker) (restore func() error, err error) {
	others := slices.DeleteFunc(idsOf(c.Brokers()), func(id int32) bool { return id == b.ID })
	return c.slowLinks(s, b.ID, append(others, clientHost))
}

func idsOf(brokers []*Broker) []int32 {
	var ids []int32
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return ids
}

// slowLinks has the router send the packets to a TUN device, from which this process writes them back later. The
// kernel's own means for that, netem, is missing from many virtual machines.
func (c *Cluster) slowLinks(s Slowness, host int32, others []int32) (restore func() error, err error) {
	n := c.network
	if n == nil {
		return nil, errNoNetwork
	}
	// The number is the routing table and the priority of the rules. It lies above those that the kernel uses.
	number := 1000 + n.slowLinks.Add(1)%30000
	name := fmt.Sprintf("slow%d-%d", n.number, number)
	device, err := openTUN(name)
	if err != nil {
		return nil, err
	}
	add := []string{fmt.Sprintf("link set %s txqueuelen %d mtu %d up", name, maxPackets, n.mtu), fmt.Sprintf("route add default dev %s table %d", name, number)}
	var remove []string
	for _, other := range others {
		for _, way := range bothWays(host, other) {
			rule := fmt.Sprintf("priority %d iif host%d to %s table %d", number, way.from, n.address(way.to), number)
			add, remove = append(add, "rule add "+rule), append(remove, "rule delete "+rule)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	err = n.hosts[clientHost].ip(fmt.Sprintf("link set %s netns %s", name, n.router.path()))
	if err == nil {
		err = n.router.ip(add...)
	}
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		s.relay(device)
	}()
	return sync.OnceValue(func() error {
		// The packets that are under way are lost, along with the device and its route.
		err := errors.Join(n.router.ip(remove...), device.Close())
		<-relayed
		return err
	}), nil
}

// relay writes each packet that it reads back when it is due, until the device is closed.
func (s Slowness) relay(device *os.File) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets, closed := make(chan packet, maxPackets), make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(closed)
	writer.Go(func() {
		for {
			var p packet
			select {
			case p = <-packets:
			case <-closed:
				return
			}
			select {
			case <-time.After(time.Until(p.due)):
				_, _ = device.Write(p.data) // a link may lose a packet
			case <-closed:
				return
			}
		}
	})
	var idleAt time.Time // when the link will have sent all that it has taken
	var jitter time.Duration
	redraw := rate.Sometimes{Interval: s.Jitter}
	for buffer := make([]byte, 1<<16); ; {
		size, err := device.Read(buffer)
		if err != nil {
			return
		}
		if now := time.Now(); idleAt.Before(now) {
			idleAt = now
		} else if idleAt.Sub(now) > maxBacklog {
			continue
		}
		if s.BytesPerSecond > 0 {
			idleAt = idleAt.Add(time.Duration(size) * time.Second / time.Duration(s.BytesPerSecond))
		}
		if s.Jitter > 0 {
			redraw.Do(func() { jitter = rand.N(s.Jitter) })
		}
		select {
		case packets <- packet{slices.Clone(buffer[:size]), idleAt.Add(s.Delay + jitter)}:
		default:
		}
	}
}
