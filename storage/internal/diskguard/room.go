package diskguard

import (
	"cmp"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/vfs"
)

// BlockBytes is the least space that a directory, or a file that is not empty, is expected to take.
const BlockBytes = 4096

// unlimited stands for the free inodes of a file system that does not count them.
const unlimited = 1 << 60

// Room is an amount of the two things that a file system can run out of. Each file and each directory
// takes one inode.
type Room struct{ Bytes, Inodes int64 }

// Plus returns the sum.
func (r Room) Plus(other Room) Room { return Room{r.Bytes + other.Bytes, r.Inodes + other.Inodes} }

// Minus returns the difference.
func (r Room) Minus(other Room) Room { return r.Plus(other.Times(-1)) }

// Times returns n times as much.
func (r Room) Times(n int64) Room { return Room{r.Bytes * n, r.Inodes * n} }

// Over returns the nth part.
func (r Room) Over(n int64) Room { return Room{r.Bytes / n, r.Inodes / n} }

// Covers reports whether r has at least as much of both as other.
func (r Room) Covers(other Room) bool { return r.Bytes >= other.Bytes && r.Inodes >= other.Inodes }

type atomicRoom struct{ bytes, inodes atomic.Int64 }

func (r *atomicRoom) add(change Room) {
	r.bytes.Add(change.Bytes)
	if change.Inodes != 0 {
		r.inodes.Add(change.Inodes)
	}
}

func (r *atomicRoom) load() Room { return Room{r.bytes.Load(), r.inodes.Load()} }

// Measurement is the state of a guarded file system at one moment.
type Measurement struct {
	// Free is what the file system reports, and Left is that less the claims and the writes in progress.
	Free, Left Room
	Reserve    Room
	claimed    Room
}

func newMeasurement(space vfs.Space, reserveBytes int64, writing, claimed Room) Measurement {
	free := Room{space.Usable, space.FreeInodes}
	if space.Inodes == 0 {
		free.Inodes = unlimited
	}
	return Measurement{
		Free: free, Left: free.Minus(writing).Minus(claimed), claimed: claimed,
		Reserve: Room{cmp.Or(reserveBytes, automaticReserve(space.Total)), inodeReserve(space.Inodes)},
	}
}

// automaticReserve is 1% of the file system, between 64 MiB and 4 GiB, but at most a quarter of it.
func automaticReserve(total int64) int64 {
	return min(max(total/100, 64<<20), 4<<30, total/4)
}

// inodeReserve is 1% of the inodes, between 4,096 and 65,536, but at most a quarter of them. Half of
// the lower bound is enough to create the internal topics.
func inodeReserve(total int64) int64 {
	return min(max(total/100, 4096), 65536, total/4)
}

// require returns an error unless kept is left on the disk that holds dir.
func (m Measurement) require(dir string, kept Room) error {
	const format = "the disk that holds %s is nearly full (%d %s free, %d %s kept in reserve): writes resume once space is freed"
	switch reserve := kept.Plus(m.claimed); {
	case m.Left.Bytes < kept.Bytes:
		return kafkaerr.New(kerr.KafkaStorageError, format, dir, m.Free.Bytes>>20, "MiB", reserve.Bytes>>20, "MiB")
	case m.Left.Inodes < kept.Inodes:
		return kafkaerr.New(kerr.KafkaStorageError, format, dir, m.Free.Inodes, "inodes", reserve.Inodes, "inodes")
	}
	return nil
}

// requireForNewLog is require for the priority NewLog. Its message has no numbers, since each change
// of it is written to the cluster's metadata.
func (m Measurement) requireForNewLog(dir string) error {
	const format = "the disk that holds %s has too %s for another partition"
	switch kept := m.Reserve.Plus(m.Reserve.Over(4)).Plus(m.claimed); {
	case m.Left.Bytes < kept.Bytes:
		return kafkaerr.New(kerr.KafkaStorageError, format, dir, "little free space")
	case m.Left.Inodes < kept.Inodes:
		return kafkaerr.New(kerr.KafkaStorageError, format, dir, "few free inodes")
	}
	return nil
}
