package raftfsm

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onDisk returns the options of a store as brokers have it.
func onDisk(dir string) StoreOptions {
	return StoreOptions{Dir: dir, Env: env.OS(), Backend: BoltBackend()}
}

// node is a directory on which one Log at a time runs, on loopback.
type node struct {
	*Log
	t       *testing.T
	dir     string
	store   *Store
	port    *peer.Port
	stop    func()
	failure atomic.Pointer[error]
	// snapshotBreaks is how many of the snapshots that it sends next break off.
	snapshotBreaks atomic.Int32
}

func newNode(t *testing.T) *node {
	n := &node{t: t, dir: t.TempDir(), stop: func() {}}
	t.Cleanup(func() { n.stop() })
	return n
}

// start tells the peers of the node's new address.
func (n *node) start(peers ...*node) (err error) {
	if n.store, err = OpenStore(onDisk(n.dir)); err != nil {
		return err
	}
	known := map[metadata.NodeID]string{}
	for _, other := range peers {
		known[other.self] = other.port.Self().Address
	}
	n.port, err = peer.Listen(peer.Options{
		Listen: "127.0.0.1:0", AddressBook: peer.NewAddressBook(known), Logger: zap.NewNop(), Network: env.TCP{},
		Self: peer.Identity{Cluster: "k", Node: n.store.Identity().Node, Address: "127.0.0.1:0"},
	})
	require.NoError(n.t, err)
	peer.Serve(n.port, peer.Probe, func(context.Context, int) int { return 0 })
	network := flakyNetwork{n.port.Channel("raft"), &n.snapshotBreaks}
	n.Log, err = Start(Options{Store: n.store, Network: network, Logger: zap.NewNop(), OnFailure: func(err error) { n.failure.Store(&err) }})
	n.stop = sync.OnceFunc(func() {
		if n.Log != nil {
			require.NoError(n.t, n.Close())
		}
		n.port.Close()
		require.NoError(n.t, n.store.Close())
	})
	if err != nil {
		n.stop()
		return err
	}
	n.port.Open(peer.Hooks{})
	for _, other := range peers {
		require.NoError(n.t, n.port.Ping(n.t.Context(), other.self))
	}
	return nil
}

func (n *node) await(done func() bool) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Minute)
	defer cancel()
	require.NoError(n.t, notify.Until(ctx, n.Changed, done))
}

func (n *node) awaitLead() {
	n.await(func() bool { return n.LeaderTerm() != 0 })
	require.NoError(n.t, n.Barrier(n.t.Context()))
}

func asFounder(identity *Identity) {
	identity.Cluster, identity.Level, identity.InitialBrokers = "k", 1, 1
}

func startFounder(t *testing.T) *node {
	n := newNode(t)
	require.NoError(t, n.start())
	require.NoError(t, n.store.UpdateIdentity(asFounder))
	require.NoError(t, n.Bootstrap(t.Context()))
	n.awaitLead()
	return n
}

func (n *node) propose(records []metadata.Record) {
	require.NoError(n.t, n.Propose(n.t.Context(), n.LeaderTerm(), n.Image().Version(), records))
}

func (n *node) change(change MemberChange, other *node) {
	require.NoError(n.t, n.ChangeMember(n.t.Context(), change, other.self, n.Progress().ConfigurationIndex))
}

func (n *node) admitNew() *node {
	other := newNode(n.t)
	require.NoError(n.t, other.start(n))
	n.change(AddNonvoter, other)
	other.await(func() bool { return other.Progress() == n.Progress() })
	return other
}

// compact takes a snapshot and drops the log before it.
func (n *node) compact() *raft.SnapshotMeta {
	config := n.raft.ReloadableConfig()
	config.TrailingLogs = 1
	require.NoError(n.t, n.raft.ReloadConfig(config))
	future := n.raft.Snapshot()
	require.NoError(n.t, future.Error())
	meta, file, err := future.Open()
	require.NoError(n.t, err)
	require.NoError(n.t, file.Close())
	return meta
}

// appendNothing sends a follower an append that has no entries and follows the one at previous.
func (n *node) appendNothing(follower metadata.NodeID, previous uint64) (matched bool, err error) {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.self), Addr: []byte(n.self)}
	request := raft.AppendEntriesRequest{RPCHeader: header, Term: n.LeaderTerm(), PrevLogEntry: previous, PrevLogTerm: n.LeaderTerm()}
	var response raft.AppendEntriesResponse
	err = n.transport.AppendEntries(raft.ServerID(follower), raft.ServerAddress(follower), &request, &response)
	return response.Success, err
}

func TestAFollowerLeftBehindByCompactionInstallsASnapshot(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	follower := leader.admitNew()
	follower.stop()
	leader.propose(everyRecord())
	// One append waits for the follower with what it had read, so more than that must be dropped.
	for range raft.DefaultConfig().MaxAppendEntries + 2 {
		leader.propose(brokerRecord(2))
	}
	snapshot := leader.compact()
	leader.propose(brokerRecord(3))

	for range 2 { // the second start is from its own copy of the snapshot
		require.NoError(t, follower.start(leader))
		follower.await(func() bool { return follower.Progress() == leader.Progress() })
		require.Equal(t, slices.Collect(leader.Image().Records()), slices.Collect(follower.Image().Records()))
		snapshots, err := os.ReadDir(filepath.Join(follower.dir, store.SnapshotsDir))
		require.NoError(t, err)
		require.Len(t, snapshots, 1)
		matched, err := leader.appendNothing(follower.self, snapshot.Index)
		require.NoError(t, err)
		require.True(t, matched, "an append that is repeated after the snapshot must match")
		follower.stop()
	}
}

func TestRaftNeverSeesAFailureToReachAFollower(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	follower := leader.admitNew()
	follower.stop()
	sent, absent := make(chan error, 1), follower.self
	go func() {
		_, err := leader.appendNothing(absent, 0)
		sent <- err
	}()
	leader.propose(brokerRecord(1))
	require.NoError(t, follower.start(leader))
	require.NoError(t, <-sent)
	require.Implements(t, (*raft.WithPreVote)(nil), leader.transport)
	require.Implements(t, (*raft.WithClose)(nil), leader.transport)
}

func TestStaleProposalsAndMemberChangesAreRefused(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	before := leader.Progress()
	follower := leader.admitNew()
	require.ErrorIs(t, leader.Propose(t.Context(), leader.LeaderTerm()-1, before.Version, brokerRecord(1)), ErrStale)
	require.Error(t, leader.ChangeMember(t.Context(), Promote, follower.self, before.ConfigurationIndex))
	require.ErrorIs(t, follower.Barrier(t.Context()), raft.ErrNotLeader)
	require.Equal(t, []metadata.NodeID{leader.self}, leader.Voters())
}

func TestCloseEndsAProposalThatCannotCommit(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	follower := leader.admitNew()
	leader.change(Promote, follower)
	follower.stop()
	last, proposed := leader.raft.LastIndex(), make(chan error, 1)
	go func() { proposed <- leader.Propose(t.Context(), leader.LeaderTerm(), 0, brokerRecord(1)) }()
	require.Eventually(t, func() bool { return leader.raft.LastIndex() > last || len(proposed) > 0 }, time.Minute, time.Millisecond)
	leader.stop()
	require.Error(t, <-proposed)
	require.ErrorIs(t, leader.Barrier(t.Context()), errClosed)
}

func TestAFounderThatCrashedWhileFoundingFinishes(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	store, err := OpenStore(onDisk(n.dir))
	require.NoError(t, err)
	require.NoError(t, errors.Join(store.UpdateIdentity(asFounder), store.db.SetUint64([]byte("CurrentTerm"), 1), store.Close()))
	require.NoError(t, n.start())
	n.awaitLead()
	n.propose(brokerRecord(1))
}

func TestAStoreThatCannotBeUsedIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*testing.T, *node, string){
		"this binary supports levels": func(t *testing.T, n *node, _ string) {
			require.NoError(t, n.store.UpdateIdentity(func(identity *Identity) { identity.Level = version.MaxLevel + 1 }))
			n.stop()
		},
		"checksum does not match": func(t *testing.T, n *node, path string) {
			n.stop()
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("PLAINTEXT"), []byte("PLAINTEXU")), 0o600))
		},
		"another process is using it": func(t *testing.T, n *node, _ string) { require.NoError(t, n.Barrier(t.Context())) },
	} {
		t.Run(cause, func(t *testing.T) {
			n := startFounder(t)
			n.propose(everyRecord())
			path := filepath.Join(n.dir, storeFile)
			spoil(t, n, path)
			before, err := os.ReadFile(path)
			require.NoError(t, err)
			_, err = OpenStore(onDisk(n.dir))
			require.ErrorContains(t, err, cause)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			require.True(t, bytes.Equal(before, after))
		})
	}
}

func TestALostSnapshotIsReportedAndALostStoreMakesANewNode(t *testing.T) {
	t.Parallel()
	n := startFounder(t)
	n.propose(everyRecord())
	n.compact()
	before, snapshots := n.self, filepath.Join(n.dir, store.SnapshotsDir)
	n.stop()

	aside := filepath.Join(t.TempDir(), "aside")
	require.NoError(t, os.Rename(snapshots, aside))
	require.ErrorContains(t, n.start(), "entry 1 is in neither a snapshot nor the log")

	require.NoError(t, errors.Join(os.Remove(snapshots), os.Rename(aside, snapshots), os.Remove(filepath.Join(n.dir, storeFile))))
	require.NoError(t, n.start())
	require.NotEqual(t, before, n.self)
	require.Empty(t, n.Members())
	require.Zero(t, n.Image().Version())
}

func TestALeaderDoesNotSendAnEntryThatIsCorrupt(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	leader.propose(brokerRecord(1))
	var log raft.Log
	require.NoError(t, leader.store.db.GetLog(leader.Image().Version(), &log))
	log.Data[len(log.Data)-1] ^= 1
	require.NoError(t, leader.store.db.StoreLog(&log))

	follower := newNode(t)
	require.NoError(t, follower.start(leader))
	leader.change(AddNonvoter, follower)
	require.Eventually(t, func() bool { return leader.failure.Load() != nil }, time.Minute, time.Millisecond)
	require.ErrorIs(t, *leader.failure.Load(), frame.ErrCorrupt)
	require.Nil(t, follower.failure.Load())
}

func TestAFollowerWithEntriesOfADeposedLeaderGoesOnAfterASnapshot(t *testing.T) {
	t.Parallel()
	// Where the entries that were never committed end, counted from the snapshot's last.
	for _, beyond := range []int{-1, 0, 5} {
		leader := startFounder(t)
		follower := leader.admitNew()
		follower.stop()
		leader.stop()
		require.NoError(t, leader.start())
		leader.awaitLead()
		for id := range int32(3) {
			leader.propose(brokerRecord(id))
		}
		snapshot := leader.compact()
		leader.propose(brokerRecord(4))

		store, err := OpenStore(onDisk(follower.dir))
		require.NoError(t, err)
		last, err := store.db.LastIndex()
		require.NoError(t, err)
		for index := last + 1; int(index) <= int(snapshot.Index)+beyond; index++ {
			require.NoError(t, store.db.StoreLog(&raft.Log{Index: index, Term: snapshot.Term - 1, Type: raft.LogNoop}))
		}
		require.NoError(t, store.Close())

		require.NoError(t, follower.start(leader))
		follower.await(func() bool { return follower.Progress() == leader.Progress() })
		matched, err := leader.appendNothing(follower.self, snapshot.Index)
		require.NoError(t, err)
		require.True(t, matched, "an append that is repeated after the snapshot must match")
		first, err := follower.store.db.FirstIndex()
		require.NoError(t, err)
		require.Greater(t, first, snapshot.Index)
	}
}

// flakyNetwork breaks the connections on which a snapshot is sent, while breaks lasts.
type flakyNetwork struct {
	Network
	breaks *atomic.Int32
}

type flakyConn struct {
	net.Conn
	breaks *atomic.Int32
}

func (n flakyNetwork) Dial(ctx context.Context, node metadata.NodeID) (net.Conn, error) {
	conn, err := n.Network.Dial(ctx, node)
	return flakyConn{conn, n.breaks}, err
}

func (c flakyConn) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("SnapshotVersion")) && c.breaks.Add(-1) >= 0 {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}

func TestRaftNeverSeesASnapshotBreakOff(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	leader.propose(everyRecord())
	leader.compact()
	leader.snapshotBreaks.Store(18) // at Raft's own pace, more than a minute's worth
	leader.admitNew()
	require.Negative(t, leader.snapshotBreaks.Load())
}

func TestAFollowerIsToldOfNoCommitBeyondWhatItIsSent(t *testing.T) {
	sent := capCommitIndex(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 5, Entries: []*raft.Log{{Index: 6}}, LeaderCommitIndex: 9})
	require.EqualValues(t, 6, sent.LeaderCommitIndex)
	require.EqualValues(t, 5, sent.PrevLogEntry)
}
