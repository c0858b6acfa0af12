package config

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKafkasStockFilesFoundAlone(t *testing.T) {
	for _, name := range []string{"zookeeper", "kraft3", "kraft4"} {
		assert.NoError(t, mustLoad(t, Sources{File: "testdata/" + name + ".properties"}).CheckFounding(), name)
	}
}

func TestAFileFoundsAloneOnlyIfNoSecondBrokerCould(t *testing.T) {
	const combined = "listeners=PLAINTEXT://:9092,C://localhost:9093 controller.listener.names=C "
	for lines, founds := range map[string]bool{
		"broker.id=1": true,
		"broker.id=0 zookeeper.connect=127.0.0.1/kafka":        true,
		"broker.id=0 zookeeper.connect=zk:2181":                false,
		"broker.id=0 zookeeper.connect=localhost:2181,zk:2181": false,
		"broker.id=1 zookeeper.connect=localhost:2181":         false,
		"zookeeper.connect=localhost:2181":                     false,
		"broker.id=1 zookeeper.connect=zk:2181 cluster.join=":  false,

		"process.roles=broker": false,
		"process.roles=broker node.id=2 controller.quorum.voters=1@localhost:9093":          false,
		"process.roles=broker node.id=1 controller.quorum.bootstrap.servers=localhost:9093": false,
		"controller.quorum.voters=1@a:9093,2@b:9093 cluster.join=":                          false,

		combined + "node.id=2 controller.quorum.voters=1@localhost:9093":                                                  false,
		combined + "node.id=2 controller.quorum.voters=2@localhost:9093":                                                  true,
		combined + "node.id=2 controller.quorum.bootstrap.servers=localhost:9093 advertised.listeners=PLAINTEXT://b:9092": false,
		combined + "node.id=2 controller.quorum.bootstrap.servers=localhost:9093 advertised.listeners=localhost:9092":     true,
	} {
		err := loadLines(t, lines).CheckFounding()
		if !assert.Equal(t, founds, err == nil, "%s: %v", lines, err) || founds {
			continue
		}
		_, line, _ := strings.Cut(strings.Split(err.Error(), "\n")[1], "add the line: ")
		mended := loadLines(t, lines+" "+line)
		assert.NoError(t, mended.CheckFounding(), lines)
		assert.Empty(t, mended.Node().Seeds, lines)
	}
}

func TestDisplacedDirs(t *testing.T) {
	file := write(t, "log.dirs=/file")
	for want, from := range map[string]Sources{
		"":             {File: file, Overrides: map[string]string{"log.dirs": "/flag"}},
		"/image":       {File: file, Environment: []string{"IKADA_IMAGE_LOG_DIRS=/image"}},
		"/file":        {File: file, Environment: []string{"KAFKA_LOG_DIRS=/kafka"}},
		"./ikada-data": {Environment: []string{"KAFKA_LOG_DIRS=/kafka"}},
		"./~root/data": {File: write(t, "log.dirs=~root/data")},
	} {
		assert.Equal(t, want, strings.Join(slices.Sorted(maps.Keys(mustLoad(t, from).DisplacedDirs())), ","))
	}
}
