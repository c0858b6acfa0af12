package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker"
)

func TestZooKeeperSettingsFoundNoClusterButRejoinAnExistingOne(t *testing.T) {
	t.Parallel()
	c := prepareCluster(t, 1, "zookeeper.connect=zk.example.com:2181")
	settings := c.settings[1]
	own := settings["cluster.join"]
	delete(settings, "cluster.join")
	_, err := broker.Start(broker.Config{Settings: settings})
	require.ErrorContains(t, err, "add the line: cluster.join="+own)
	written, err := os.ReadDir(settings["log.dirs"])
	require.NoError(t, err)
	require.Empty(t, written)

	settings["cluster.join"] = own
	c.startAll().createTopic("orders", 1)
	c.write(numbered("orders", 1, 2)...)
	delete(settings, "cluster.join")
	c.stop(1)
	c.start(1)
	require.Len(t, c.consume("orders", 2), 2)
}

func TestDataInAnImagesDirectoryIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.stop(1)
	held := c.settings[1]["log.dirs"]
	c.settings[1]["log.dirs"] = t.TempDir()
	_, err := broker.Start(broker.Config{Settings: c.settings[1], Environment: []string{"IKADA_IMAGE_LOG_DIRS=" + held}})
	require.ErrorContains(t, err, "move that data, or set log.dirs="+held)
}

func TestAServiceKeepsNoDataWhereAStopWouldEmptyIt(t *testing.T) {
	t.Parallel()
	c, runtimeDir := prepareCluster(t, 1), t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink("/var/tmp", link))
	service := []string{fmt.Sprint("SYSTEMD_EXEC_PID=", os.Getpid()), "RUNTIME_DIRECTORY=" + runtimeDir}
	for _, dir := range []string{"/tmp/ikada-refused", link + "/ikada-refused", runtimeDir + "/data"} {
		c.settings[1]["log.dirs"] = dir
		_, err := broker.Start(broker.Config{Settings: c.settings[1], Environment: service})
		require.ErrorContains(t, err, "does not keep a service's files")
		require.NoDirExists(t, dir)
	}
	// A shell or a test runner that is a service passes on the variables, with its own process ID.
	service[0] = "SYSTEMD_EXEC_PID=2147483647"
	b, err := broker.Start(broker.Config{Settings: c.settings[1], Environment: service})
	require.NoError(t, err)
	require.NoError(t, b.Stop())
}
