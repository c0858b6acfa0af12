package integration_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

func (c *cluster) partitionDirs(id int32, pattern string) []string {
	dirs, err := filepath.Glob(filepath.Join(c.settings[id]["log.dirs"], pattern))
	require.NoError(c.t, err)
	return dirs
}

func TestABrokerIsLiveAtOnceAndReadyWithItsCluster(t *testing.T) {
	t.Parallel()
	c := prepareCluster(t, 3)
	c.launch(2)
	status, _ := c.get(2, "/health/live")
	require.Equal(t, http.StatusOK, status)
	status, reason := c.get(2, "/health/ready")
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Contains(t, reason, "not ready: ")
	require.Eventually(t, func() bool {
		_, reason = c.get(2, "/health/ready")
		return strings.Contains(reason, "joining the cluster: ") && strings.Contains(reason, " does not answer")
	}, time.Minute, 10*time.Millisecond)
	c.stop(2)
	for id := range c.settings {
		c.launch(id)
	}
	require.NoError(t, c.broker(2).WaitReady(testContext(t)))
	status, _ = c.get(2, "/health/ready")
	require.Equal(t, http.StatusOK, status)
}

func TestABrokerServesAndTouchesNothingUntilItHasRegistered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("t", 1)
	c.dial(c.dial(1).topic("t").Partitions[0].Leader).mustProduce("t", 0, batchOf("kept"))
	for id := range c.settings {
		c.stop(id)
	}
	segment := c.partitionDirs(1, "t-0/*.log")[0]
	before, err := os.ReadFile(segment)
	require.NoError(t, err)

	// Without a quorum its Image is empty, and would have it set every log aside.
	c.launch(1)
	time.Sleep(time.Second) // nothing can be awaited, as the test is that nothing happens
	c.requireWaiting(1)
	_, err = c.dialAsFollower(1).Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "a follower was served")
	after, err := os.ReadFile(segment)
	require.NoError(t, err)
	require.Equal(t, before, after)

	c.launch(2)
	c.start(3)
	require.NoError(t, c.broker(1).WaitReady(testContext(t)))
	require.Equal(t, "kept", string(c.consume("t", 1)[0].Value))
}

// emptyVerifier answers the peer handshake for a node that has no history.
type emptyVerifier struct{ peer.ProcessVerifier }

func (emptyVerifier) VerifyCallee(_ context.Context, conn net.Conn, _ peer.Identity, _ peer.Stream, _ bool) error {
	return errors.Join(frame.Write(conn, struct{}{}), frame.Read(conn, frame.MaxBytes, new(map[int]any)))
}

// dialAsFollower opens a replication stream, as another node of the broker's cluster.
func (c *cluster) dialAsFollower(id int32) net.Conn {
	ctx, address := testContext(c.t), c.settings[id]["cluster.listen"]
	target, _, err := peer.ProbeAnonymously(ctx, env.TCP{}, peer.Authenticator{}, address)
	require.NoError(c.t, err)
	self := target
	self.Node, self.Address = "follower", "127.0.0.1:0"
	port, err := peer.Listen(peer.Options{Listen: self.Address, Self: self, Network: env.TCP{}, AddressBook: peer.NewAddressBook(map[metadata.NodeID]string{target.Node: address})})
	require.NoError(c.t, err)
	port.Open(peer.Hooks{Verifier: emptyVerifier{}})
	defer port.Close()
	conn, err := port.Dial(ctx, target.Node, "replication")
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn
}

func TestAControlledShutdownAnswersALongPoll(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("t", 1)
	conn, first, parked := c.dial(1), metadataRequest(1), fetchRequest("t", 0)
	parked.MaxWaitMillis = forever
	conn.send(first, parked)
	receive[*kmsg.MetadataResponse](conn, first)
	c.stop(1)
	require.Len(t, fetchedPartitions(receive[*kmsg.FetchResponse](conn, parked)), 1)
}

func TestALogIsDeletedOnlyIfTheMetadataSaysSo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("t", 1)
	c.dial(c.dial(1).topic("t").Partitions[0].Leader).mustProduce("t", 0, batchOf("old"))
	c.stop(3)
	foreign := newCluster(t, 1)
	foreign.createTopic("foreign", 1)
	foreign.dial(1).mustProduce("foreign", 0, batchOf("kept"))
	foreign.stop(1)
	require.NoError(t, os.Rename(foreign.partitionDirs(1, "foreign-0")[0], filepath.Join(c.settings[3]["log.dirs"], "foreign-0")))

	_, err := kadm.NewClient(c.client()).DeleteTopic(testContext(t), "t")
	require.NoError(t, err)
	c.createTopic("t", 1)
	c.dial(c.dial(1).topic("t").Partitions[0].Leader).mustProduce("t", 0, batchOf("new"))
	c.start(3)

	eventually.True(t, "the deleted topic's files are gone", func() bool { return len(c.partitionDirs(3, "t-0*")) == 1 })
	stored, err := os.ReadFile(c.partitionDirs(3, "t-0/*.log")[0])
	require.NoError(t, err)
	require.Equal(t, []string{"new"}, valuesIn(t, stored))
	require.Len(t, c.partitionDirs(3, "foreign-0*-stray"), 1)
}

func TestADirectoryOfAHigherLevelIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("orders", 1)
	c.write(numbered("orders", 1, 5)...)
	c.kill(1) // so that a start would have logs to recover
	dir := c.settings[1]["log.dirs"]
	var stored struct {
		Identity raftfsm.Identity `cbor:"1,keyasint"`
	}
	sealed, err := os.ReadFile(filepath.Join(dir, "enrolment"))
	require.NoError(t, err)
	require.NoError(t, frame.Open(sealed, &stored))
	stored.Identity.Level = version.MaxLevel + 1
	require.NoError(t, os.WriteFile(filepath.Join(dir, "enrolment"), frame.Seal(stored), 0o600))
	c.settings[1]["log.dirs"] = t.TempDir() + "," + dir // a new disk, listed first
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orders-0", "00000000000000000000.index"), []byte("torn"), 0o600))

	files := func() (listed []string) {
		require.NoError(t, filepath.Walk(dir, func(path string, file os.FileInfo, err error) error {
			listed = append(listed, fmt.Sprint(path, file.Size(), file.ModTime()))
			return err
		}))
		return listed
	}
	before := files()
	_, err = broker.Start(broker.Config{Settings: c.settings[1]})
	require.ErrorContains(t, err, fmt.Sprintf("the cluster is at level %d, but this binary supports", version.MaxLevel+1))
	require.Equal(t, before, files())
}

func TestABrokerThatHasEndedIsNotReady(t *testing.T) {
	t.Parallel()
	b := newCluster(t, 1).broker(1)
	b.Kill()
	require.NoError(t, b.Err())
	for range 20 {
		require.ErrorContains(t, b.WaitReady(t.Context()), "stopped")
	}
}
