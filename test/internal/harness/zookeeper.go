package harness

import (
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// RunZooKeeper launches a ZooKeeper server for Kafka2 that runs until the test ends, and returns its address. It does not
// wait for the server, since a broker does that for as long as its zookeeper.connection.timeout.ms says.
func RunZooKeeper(t testing.TB) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	classpath, err := brokerClasspath(Kafka2)
	must(err)
	ports, err := testport.Reserve()
	must(err)
	t.Cleanup(func() { must(ports.Release()) })
	host, port, err := net.SplitHostPort(ports.Addr(0))
	must(err)
	dir := t.TempDir()
	file := filepath.Join(dir, "zoo.cfg")
	must(writeProperties(file, map[string]string{"dataDir": dir, "clientPortAddress": host, "clientPort": port, "admin.enableServer": "false"}))
	argv := slices.Concat([]string{"java"}, quickJVM, []string{"-cp", classpath, "org.apache.zookeeper.server.ZooKeeperServerMain", file})
	server, err := startProcess(argv, filepath.Join(dir, "log"))
	must(err)
	t.Cleanup(func() { must(server.killServer("ZooKeeper")) })
	return ports.Addr(0)
}
