package machine

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Probe writes blocks of one size, one after another, until either bound is reached.
type Probe struct {
	Dir        string
	BlockBytes int
	Bytes      int64
	Duration   time.Duration
}

// A Speed is how much a probe wrote, and the time and CPU that it took.
type Speed struct {
	Bytes        int64
	Elapsed, CPU time.Duration
}

// CPUPerGigabyte is in seconds.
func (s Speed) CPUPerGigabyte() float64 { return s.CPU.Seconds() / (float64(s.Bytes) / 1e9) }

// Loopback sends over one TCP connection, and counts the processor time of both ends.
func (p Probe) Loopback() (Speed, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Speed{}, err
	}
	defer listener.Close()
	sender, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return Speed{}, err
	}
	receiver, err := listener.Accept()
	if err != nil {
		return Speed{}, errors.Join(err, sender.Close())
	}
	var reading errgroup.Group
	reading.Go(func() error {
		defer receiver.Close()
		for block := make([]byte, p.BlockBytes); ; {
			if _, err := io.ReadFull(receiver, block); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	speed, err := p.write(sender, func() error { return nil })
	return speed, errors.Join(err, sender.Close(), reading.Wait())
}

// Append writes to the page cache, in memory that was just in use.
func (p Probe) Append() (Speed, error) {
	if err := CyclePageCache(p.Dir, p.Bytes); err != nil {
		return Speed{}, err
	}
	return p.appendToFile(func(*os.File) error { return nil })
}

// SyncedAppend calls fdatasync after every block.
func (p Probe) SyncedAppend() (Speed, error) { return p.appendToFile(syncData) }

// GroupSyncedAppend is Append with a call of fdatasync after each so many bytes.
func (p Probe) GroupSyncedAppend(groupBytes int) (Speed, error) {
	if err := CyclePageCache(p.Dir, p.Bytes); err != nil {
		return Speed{}, err
	}
	unsynced := 0
	return p.appendToFile(func(file *os.File) error {
		if unsynced += p.BlockBytes; unsynced < groupBytes {
			return nil
		}
		unsynced = 0
		return syncData(file)
	})
}

// SyncedAppends is SyncedAppend on several files at once, which share the bytes, in memory that was just in use.
func (p Probe) SyncedAppends(files int) (total Speed, err error) {
	if err := CyclePageCache(p.Dir, p.Bytes); err != nil {
		return Speed{}, err
	}
	p.Bytes /= int64(files)
	speeds := make([]Speed, files)
	var writers errgroup.Group
	var writing sync.WaitGroup
	writing.Add(files)
	for i := range speeds {
		writers.Go(func() error {
			file, err := os.CreateTemp(p.Dir, "append-")
			if err != nil {
				writing.Done()
				return err
			}
			speeds[i], err = p.write(file, func() error { return syncData(file) })
			writing.Done()
			writing.Wait() // removing a file would slow down the other writers
			return errors.Join(err, file.Close(), os.Remove(file.Name()))
		})
	}
	err = writers.Wait()
	for _, speed := range speeds {
		// Each writer has measured the CPU of the whole process.
		total = Speed{total.Bytes + speed.Bytes, max(total.Elapsed, speed.Elapsed), max(total.CPU, speed.CPU)}
	}
	return total, err
}

func (p Probe) appendToFile(afterBlock func(*os.File) error) (Speed, error) {
	file, err := os.CreateTemp(p.Dir, "append-")
	if err != nil {
		return Speed{}, err
	}
	speed, err := p.write(file, func() error { return afterBlock(file) })
	return speed, errors.Join(err, file.Close(), os.Remove(file.Name()))
}

func (p Probe) write(to io.Writer, afterBlock func() error) (Speed, error) {
	block := bytes.Repeat([]byte{0xa5}, p.BlockBytes) // a virtual disk may skip zeros
	var written int64
	start, cpu := time.Now(), OwnCPU()
	for ; written < p.Bytes && time.Since(start) < p.Duration; written += int64(len(block)) {
		if _, err := to.Write(block); err != nil {
			return Speed{}, err
		}
		if err := afterBlock(); err != nil {
			return Speed{}, err
		}
	}
	return Speed{written, time.Since(start), OwnCPU() - cpu}, nil
}
