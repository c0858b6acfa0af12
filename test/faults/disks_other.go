//go:build !linux

package main

import (
	"errors"
	"time"

	"github.com/ikada-io/ikada/test/faults/internal/nemesis"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func mountDisks(*harness.Cluster, time.Duration) (disks nemesis.Disks, unavailable, err error) {
	return disks, errors.New("a disk of its own needs Linux"), nil
}
