// Package env is what a broker takes from the machine that it runs on: a file system, a network and
// random numbers. Package broker makes one Env and passes it down, so that a test can run the same
// code on a file system that loses power or a network that drops connections.
//
// Time is not part of Env, because testing/synctest replaces the clock without any help. Neither are
// keys, salts and nonces, which always come from crypto/rand, so that no seed can weaken them.
package env

import (
	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Env holds the three things that a test may replace. Every field but Disks is required.
type Env struct {
	FS      vfs.FS
	Network Network
	Rand    *Rand
	// Disks is the Watcher through which FS goes. If it is nil, no disk counts as slow.
	Disks *diskwatch.Watcher
}

// OS returns the operating system's files, TCP and random numbers.
func OS() Env { return Env{FS: vfs.OS{}, Network: TCP{}, Rand: osRand()} }
