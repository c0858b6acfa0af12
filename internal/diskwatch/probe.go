package diskwatch

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// probeFile is the file that probes overwrite. Nothing reads it.
const probeFile = ".probe"

// RunProbes probes the disk whenever the Watcher asks, until ctx ends or a probe fails. It is for the
// directory's owner to call, once it may write there. A hung probe keeps it from returning.
func (d *Disk) RunProbes(ctx context.Context) error {
	// Without probes, nothing else would end a run of slow ones.
	defer d.slowSince.Store(never)
	block := make([]byte, 512)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.probeWanted:
		}
		// A lack of space or of descriptors says nothing against the disk.
		if err := d.probe(block); err != nil && !vfs.IsOutOfSpace(err) && !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return err
		}
	}
}

func (d *Disk) probe(block []byte) error {
	began := d.operations.now()
	d.probeBegan.Store(began)
	err := vfs.With(d.watcher.files, filepath.Join(d.dir, probeFile), vfs.Ensure, func(file vfs.File) error {
		if _, err := file.WriteAt(block, 0); err != nil {
			return err
		}
		return file.Sync()
	})
	ended := d.operations.now()
	if ended-began >= slowProbeTicks {
		d.slowSince.CompareAndSwap(never, began)
	} else {
		d.slowSince.Store(never)
		d.quickProbe.Raise()
	}
	d.probeEnded.Store(ended)
	d.probeBegan.Store(never)
	return err
}

// Responds reports whether the disk is not slow, and completes a probe quickly before ctx ends.
func (d *Disk) Responds(ctx context.Context) bool {
	if d == nil {
		return true
	}
	quick := d.quickProbe.Next()
	notify.Poke(d.probeWanted)
	select {
	case <-quick:
		return !d.Slow()
	case <-ctx.Done():
		return false
	}
}
