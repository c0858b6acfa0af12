package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/ikada-io/ikada/test/faults/internal/nemesis"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// prepare gives the brokers their disks, and chooses the faults that this machine and these settings allow.
func (t *trial) prepare(p plan) (err error) {
	var limits nemesis.Limits
	if !p.disks {
		limits.Disks = errors.New("-disks is false")
	} else if t.disks, limits.Disks, err = mountDisks(t.cluster, p.duration); err != nil {
		return err
	}
	restore, err := t.cluster.SlowHost(harness.Slowness{}, t.cluster.Broker(1))
	if errors.Is(err, harness.ErrNoTUN) {
		limits.SlowLinks = err
	} else if err != nil {
		return err
	} else if err := restore(); err != nil {
		return err
	}
	if interval, set := p.settings["log.flush.interval.messages"]; set && interval != "1" {
		limits.Outages = errors.New("with log.flush.interval.messages above 1, every topic may lose records in them")
	}
	if !p.allFaults {
		t.faults = p.faults
		return limits.Allow(p.faults)
	}
	t.faults, t.notes = limits.All()
	for _, note := range t.notes {
		log.Print("NOTE: ", note)
	}
	return nil
}

// saveData kills the brokers and copies their data from the disks, which do not outlast the run, to beside their
// logs.
func (t *trial) saveData() error {
	var errs []error
	for _, d := range t.disks.Of {
		errs = append(errs, d.Thaw())
	}
	errs = append(errs, t.cluster.Kill())
	for b := range t.disks.Of {
		errs = append(errs, os.CopyFS(filepath.Join(b.DataDir, "..", "..", "data"), os.DirFS(b.DataDir)))
	}
	return errors.Join(errs...)
}
