package config

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestZooKeeperFile(t *testing.T) {
	s := mustLoad(t, Sources{File: "testdata/zookeeper.properties"})
	want := mustLoad(t, Sources{}).Node()
	want.BrokerID, want.LogDirs, want.MetadataDir = 0, []string{"/tmp/kafka-logs"}, "/tmp/kafka-logs/__cluster_metadata"
	assert.Equal(t, want, s.Node())
	notices := noticeText(s)
	assert.Contains(t, notices, "notice: these Kafka settings have no meaning in Ikada and are ignored: num.io.threads, num.network.threads, "+
		"num.recovery.threads.per.data.dir, socket.receive.buffer.bytes, socket.send.buffer.bytes, zookeeper.connect, zookeeper.connection.timeout.ms\n")
	assert.Contains(t, notices, "warning: listeners is unset, so only this machine can connect")
	assert.Len(t, s.Notices(), 2)
}

func TestFileFromBeforeListeners(t *testing.T) {
	s := mustLoad(t, Sources{File: "testdata/kafka08.properties"})
	assert.Equal(t, Node{
		BrokerID: 1, LogDirs: []string{"/tmp/kafka-logs-1"}, MetadataDir: "/tmp/kafka-logs-1/__cluster_metadata",
		Listeners:     []Listener{{"PLAINTEXT", "127.0.0.1:9093", "kafka1.example.com", 19093}},
		ClusterListen: "127.0.0.1:9094", ClusterAdvertise: "127.0.0.1:9094", HTTPListen: "127.0.0.1:9095",
	}, s.Node())
	assert.Contains(t, noticeText(s), "cluster.listen is 127.0.0.1:9094, because this broker uses port 9093")
	topic := s.Topic(nil)
	assert.Equal(t, []int64{90 * minuteMs, 2 * hourMs, 10000, 1000}, []int64{topic.RetentionMs, topic.SegmentMs, topic.FlushMessages, topic.FlushMs})
}

func TestSingleKRaftNodeFoundsItsOwnCluster(t *testing.T) {
	for _, file := range []string{"testdata/kraft3.properties", "testdata/kraft4.properties"} {
		s := mustLoad(t, Sources{File: file})
		assert.Equal(t, Node{
			BrokerID: 1, LogDirs: []string{"/tmp/kraft-combined-logs"}, MetadataDir: "/tmp/kraft-combined-logs/__cluster_metadata",
			Listeners:     []Listener{{"PLAINTEXT", ":9092", "localhost", 9092}},
			ClusterListen: "127.0.0.1:9093", ClusterAdvertise: "localhost:9093", HTTPListen: "127.0.0.1:9094",
		}, s.Node(), file)
		assert.NotContains(t, noticeText(s), "unknown")
		assert.Contains(t, noticeText(s), "the cluster port binds only 127.0.0.1:9093")
	}
}

func TestKRaftCluster(t *testing.T) {
	assert.Equal(t, Node{
		BrokerID: 2, Rack: "zürich-b", LogDirs: []string{"/data/a", "/data/b"}, MetadataDir: "/data/meta/__cluster_metadata",
		Listeners:     []Listener{{"INTERNAL", "[::]:9092", "2001:db8::2", 9092}, {"EXTERNAL", "0.0.0.0:9094", "kafka2.example.com", 443}},
		ClusterListen: "[::]:9093", ClusterAdvertise: "[2001:db8::2]:9093", HTTPListen: "127.0.0.1:9095", SecretFile: "/etc/ikada/cluster.secret",
		Seeds: []string{"[2001:db8::1]:9093", "[2001:db8::2]:9093", "[2001:db8::3]:9093"},
	}, mustLoad(t, Sources{File: "testdata/cluster.properties"}).Node())
}

func TestFlagsOverAKRaftFile(t *testing.T) {
	s := mustLoad(t, Sources{File: "testdata/kraft4.properties", Overrides: map[string]string{"listeners": "localhost:19092"}})
	assert.Equal(t, "127.0.0.1:9093", s.Node().ClusterListen)
	assert.Contains(t, noticeText(s), "warning: listener PLAINTEXT binds localhost:19092, but clients are sent to localhost:9092")

	node := mustLoad(t, Sources{File: "testdata/kraft3.properties", Overrides: map[string]string{"cluster.listen": "a:1", "cluster.join": "a:1,b:1", "cluster.insecure": "true"}}).Node()
	assert.Equal(t, []string{"a:1", "a:1", "a:1", "b:1"}, append([]string{node.ClusterListen, node.ClusterAdvertise}, node.Seeds...))
}

func TestWildcardsAdvertiseTheHostName(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	host = strings.ToLower(host)
	for _, lines := range []string{"listeners=PLAINTEXT://:1", "listeners=0.0.0.0:1", "listeners=[::]:1", "host.name= port=1", "listeners=a:2 advertised.listeners=PLAINTEXT://:1"} {
		s := loadLines(t, lines+" cluster.listen=:7 cluster.insecure=true")
		assert.Equal(t, host, s.Node().Listeners[0].AdvertisedHost, lines)
		assert.EqualValues(t, 1, s.Node().Listeners[0].AdvertisedPort, lines)
		assert.Equal(t, host+":7", s.Node().ClusterAdvertise)
		assert.Contains(t, noticeText(s), "is advertised under the machine's name")
	}
}

func TestOneSeedIsDroppedOnlyIfItIsThisNode(t *testing.T) {
	for lines, want := range map[string][]string{
		"cluster.join=127.0.0.1:9093":                               nil,
		"cluster.join=localhost:9093 cluster.listen=:9093":          nil,
		"cluster.join=ikada:9093 cluster.listen=:9093":              {"ikada:9093"},
		"cluster.join=127.0.0.1:9193":                               {"127.0.0.1:9193"},
		"cluster.join=127.0.0.1:9093 cluster.listen=127.0.0.2:9093": {"127.0.0.1:9093"},
	} {
		assert.Equal(t, want, loadLines(t, lines+" cluster.insecure=true").Node().Seeds, lines)
	}
}

func TestFreePortsAndNoHTTP(t *testing.T) {
	node := loadLines(t, "listeners=127.0.0.1:0 cluster.listen=127.0.0.1:0 http.listen=").Node()
	assert.Equal(t, []Listener{{"PLAINTEXT", "127.0.0.1:0", "127.0.0.1", 0}}, node.Listeners)
	assert.Equal(t, "127.0.0.1:0", node.ClusterAdvertise)
	assert.Empty(t, node.HTTPListen)
}
