package harness

import (
	"errors"
	"fmt"
	"time"
)

// A slow Disk keeps its image on another Disk, its backing, which is frozen most of the time. The loop device then
// holds each write as a real slow device would: writes to the page cache return at once, and syncs wait.

// newBacking mounts a disk in memory beside dir, with room for an image of the given size.
func newBacking(dir string, size int64) (*Disk, error) {
	return NewDisk(dir+".backing", DiskOptions{
		Bytes: size + size/16 + 64<<20, Inodes: 16, Mkfs: []string{"-O", "^has_journal"}, MountOptions: []string{"discard"},
	})
}

// slowdown is the goroutine that freezes and thaws a backing disk.
type slowdown struct {
	stop chan struct{}
	done chan error
}

// Slow makes each write wait up to the given time in the device, until Thaw. A long time makes the device hang.
// A process that waits for the device cannot die. The disk must have DiskOptions.Slowable.
func (d *Disk) Slow(latency time.Duration) error {
	if d.backing == nil {
		return fmt.Errorf("the disk on %s is not Slowable", d.Dir)
	}
	if err := errors.Join(d.endSlowdown(), d.backing.Freeze()); err != nil {
		return err
	}
	s := &slowdown{make(chan struct{}), make(chan error, 1)}
	d.slowdown = s
	go func() { s.done <- s.run(d.backing, latency) }()
	return nil
}

// run starts with the backing frozen, and leaves it thawed.
func (s *slowdown) run(backing *Disk, latency time.Duration) error {
	for {
		select {
		case <-s.stop:
			return backing.Thaw()
		case <-time.After(latency):
		}
		if err := backing.Thaw(); err != nil {
			return err
		}
		time.Sleep(time.Millisecond) // the waiting writes pass
		if err := backing.Freeze(); err != nil {
			return err
		}
	}
}

func (d *Disk) endSlowdown() error {
	s := d.slowdown
	if s == nil {
		return nil
	}
	d.slowdown = nil
	close(s.stop)
	return <-s.done
}

// whileRecovering runs an action that itself waits for the device, and ends any slowdown just after it has begun.
func (d *Disk) whileRecovering(action func() error) error {
	if d.slowdown == nil {
		return action()
	}
	done := make(chan error)
	go func() { done <- action() }()
	time.Sleep(20 * time.Millisecond)
	return errors.Join(d.endSlowdown(), <-done)
}
