package raftfsm

import (
	"bytes"
	"io"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
)

// scriptedLeader sends a follower what a leader with the given log would. Entry i of the log is of term
// terms[i-1], and changes the Image to version i.
type scriptedLeader struct {
	*idleNode
	follower *idleNode
	terms    []uint64
}

func (n *idleNode) leading(follower *idleNode, terms ...uint64) scriptedLeader {
	return scriptedLeader{n, follower, terms}
}

func (l scriptedLeader) last() uint64 { return uint64(len(l.terms)) }
func (l scriptedLeader) term() uint64 { return l.terms[l.last()-1] }

// append sends the entries after previous, up to last, and reports whether the follower took them.
func (l scriptedLeader) append(previous, last, committed uint64) (bool, error) {
	request := raft.AppendEntriesRequest{RPCHeader: l.header(), Term: l.term(), PrevLogEntry: previous, LeaderCommitIndex: committed}
	if previous > 0 {
		request.PrevLogTerm = l.terms[previous-1]
	}
	for index := previous + 1; index <= last; index++ {
		term := l.terms[index-1]
		data := frame.Seal(entry{Term: term, Base: index - 1, Records: brokerRecord(int32(index))})
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: term, Data: data})
	}
	var response raft.AppendEntriesResponse
	err := l.transport.NetworkTransport.AppendEntries(raft.ServerID(l.follower.self), raft.ServerAddress(l.follower.self), &request, &response)
	synctest.Wait()
	return response.Success, err
}

func (l scriptedLeader) mustAppend(previous, last, committed uint64) {
	l.t.Helper()
	taken, err := l.append(previous, last, committed)
	require.NoError(l.t, err)
	require.True(l.t, taken, "the entries from %d to %d were rejected", previous+1, last)
}

func (l scriptedLeader) stateAt(index uint64) *state {
	image := metadata.NewImage()
	for version := uint64(1); version <= index; version++ {
		image, _ = image.Apply(version, brokerRecord(int32(version)))
	}
	return &state{image: image}
}

// install sends the snapshot that ends at index, through wrap.
func (l scriptedLeader) install(index uint64, wrap func(*raft.InstallSnapshotRequest, io.Reader) io.Reader) (bool, error) {
	var data bytes.Buffer
	if err := l.stateAt(index).write(&data); err != nil {
		return false, err
	}
	request := raft.InstallSnapshotRequest{
		RPCHeader: l.header(), SnapshotVersion: 1, Term: l.term(), LastLogIndex: index, LastLogTerm: l.terms[index-1],
		Configuration: raft.EncodeConfiguration(singleVoter(l.self)), Size: int64(data.Len()),
	}
	var response raft.InstallSnapshotResponse
	err := l.transport.NetworkTransport.InstallSnapshot(raft.ServerID(l.follower.self), raft.ServerAddress(l.follower.self), &request, &response, wrap(&request, &data))
	return response.Success, err
}

func whole(_ *raft.InstallSnapshotRequest, data io.Reader) io.Reader { return data }

func (l scriptedLeader) mustInstall(index uint64) {
	l.t.Helper()
	installed, err := l.install(index, whole)
	require.NoError(l.t, err)
	require.True(l.t, installed)
}

// requireFollowed checks that the follower has applied the whole log, and that its store opens again.
func (l scriptedLeader) requireFollowed() {
	l.t.Helper()
	require.Nil(l.t, l.follower.failure.Load())
	require.Equal(l.t, l.last(), l.follower.Image().Version())
	require.NoError(l.t, l.follower.store.db.Verify())
}

// The first leader sends a snapshot and no more. The second may go on from any entry, or from any
// snapshot of its own, and the follower's entries of term 1 may end anywhere.
func TestAFollowerGoesOnWithANewLeaderAfterASnapshot(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, second, spare *idleNode) {
		const snapshot = 4
		for stale := uint64(1); stale <= snapshot+2; stale++ {
			for from := range uint64(snapshot + 2) {
				for _, bySnapshot := range []bool{false, true} {
					if bySnapshot && from == 0 || !bySnapshot && from > snapshot {
						continue
					}
					follower := spare.restartOn(newDisk())
					first.leading(follower, 1, 1, 1, 1, 1, 1).mustAppend(0, stale, 1)
					first.leading(follower, 1, 2, 2, 2).mustInstall(snapshot)

					leader := second.leading(follower, 1, 2, 2, 2, 3, 3, 3)
					if bySnapshot {
						leader.mustInstall(from)
						require.GreaterOrEqual(t, follower.Image().Version(), uint64(snapshot), "the Image went back")
					}
					for next := from; next < leader.last(); next += 2 {
						last := min(next+2, leader.last())
						leader.mustAppend(next, last, last)
					}
					leader.requireFollowed()
					spare = follower
				}
			}
		}
	})
}

func TestAFollowerTakesARepeatedAppendOfEntriesThatItHasCompacted(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, follower, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1, 1, 1, 1, 1)
		leader.mustInstall(1)
		leader.mustAppend(1, 2, 2)
		leader.mustAppend(2, 6, 6)
		follower.compact()
		leader.mustAppend(2, 6, 6) // The acknowledgement was lost.
		leader.mustAppend(6, 8, 8)
		leader.requireFollowed()
	})
}

func TestADelayedCopyOfASnapshotTakesAFollowerNowhereBack(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, follower, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1, 1)
		leader.mustInstall(2)
		leader.mustAppend(2, 5, 5)
		leader.mustInstall(2)
		leader.requireFollowed()
	})
}

func TestALeaderThatFreezesWithinASnapshotHoldsNoFollowerUp(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, second, follower *idleNode) {
		for term, sendsChunk := range []bool{false, true} {
			frozen, thaw := io.Pipe()
			defer thaw.Close()
			go func() {
				_, _ = first.leading(follower, 1, uint64(term+1)).install(2, func(request *raft.InstallSnapshotRequest, data io.Reader) io.Reader {
					if request.Size += 2 << 20; !sendsChunk {
						return frozen
					}
					return io.MultiReader(data, bytes.NewReader(make([]byte, 1<<20)), frozen)
				})
			}()
			time.Sleep(time.Second)
			require.True(t, second.requestVote(follower, uint64(term+2), 1))
		}
	})
}

// Raft writes a node's own snapshot on another goroutine than the one that installs a leader's.
func TestAnOwnSnapshotThatAnInstalledOneOvertakesIsRefused(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, follower, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1, 1)
		leader.mustInstall(2)
		sink, err := follower.snapshots.Create(1, 2, 1, singleVoter(first.self), 0, follower.transport)
		require.NoError(t, err)
		leader.mustInstall(5)
		require.Error(t, leader.stateAt(2).Persist(sink), "Raft would take the older snapshot for its last")
		leader.requireFollowed()
	})
}

type unreadableSnapshots struct {
	raft.SnapshotStore
	backend *stallingBackend
}

func (b *stallingBackend) Snapshots(files vfs.FS, dir string, logger hclog.Logger) (raft.SnapshotStore, error) {
	snapshots, err := b.Backend.Snapshots(files, dir, logger)
	return unreadableSnapshots{snapshots, b}, err
}

func (s unreadableSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if s.backend.unreadable.Load() {
		return nil, nil, syscall.EIO
	}
	return s.SnapshotStore.Open(id)
}

func TestAFollowerThatCannotReadTheSnapshotThatItHasStoredStops(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, first, follower, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1, 1)
		leader.mustAppend(0, 2, 1)
		follower.backend.unreadable.Store(true)
		_, err := leader.install(4, whole)
		require.Error(t, err)
		follower.requireFailure(syscall.EIO)

		leader.follower = follower.restartOn(follower.disk)
		leader.mustInstall(4)
		require.Nil(t, leader.follower.failure.Load())
		require.EqualValues(t, 4, leader.follower.Image().Version())
	})
}

func TestALeaderWithOtherEntriesThanASnapshotCoversIsNotAcknowledged(t *testing.T) {
	for name, send := range map[string]func(scriptedLeader) (bool, error){
		"entries":  func(l scriptedLeader) (bool, error) { return l.append(1, 2, 1) },
		"previous": func(l scriptedLeader) (bool, error) { return l.append(3, 4, 1) },
		"snapshot": func(l scriptedLeader) (bool, error) { return l.install(2, whole) },
	} {
		t.Run(name, func(t *testing.T) {
			withIdleNodes(t, func(t *testing.T, first, second, follower *idleNode) {
				first.leading(follower, 1, 1, 1).mustInstall(3)
				taken, _ := send(second.leading(follower, 1, 2, 2, 2))
				require.False(t, taken)
				synctest.Wait()
				require.NotNil(t, follower.failure.Load())
				require.ErrorIs(t, *follower.failure.Load(), ErrDiverged)
			})
		})
	}
}
