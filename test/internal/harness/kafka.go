package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The releases of Apache Kafka that the harness can run. KafkaVersion is the default, and Kafka2 is the oldest that a link supports.
const (
	KafkaVersion = "4.4.0"
	Kafka3       = "3.9.1"
	Kafka2       = "2.1.1"
)

const simpleLogger = "org.slf4j:slf4j-simple:1.7.36"

var (
	// stockJVM is what Kafka's start script passes when nothing is overridden.
	stockJVM = []string{
		"-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	}
	// quickJVM trades peak speed for a short start on few cores.
	quickJVM = []string{"-Xmx1G", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
)

// KafkaClasspath returns the classpath of Kafka's broker, clients and tools.
func KafkaClasspath() (string, error) {
	return Classpath(
		"org.apache.kafka:kafka_2.13:"+KafkaVersion,
		"org.apache.kafka:kafka-tools:"+KafkaVersion,
		"org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",
	)
}

func brokerClasspath(version string) (string, error) {
	switch version {
	case KafkaVersion:
		return KafkaClasspath()
	case Kafka3:
		return Classpath("org.apache.kafka:kafka_2.13:"+version, simpleLogger)
	case Kafka2: // The ZooKeeper client that it comes with cannot connect on Java 14 or later.
		return Classpath("org.apache.kafka:kafka_2.12:"+version, "org.apache.zookeeper:zookeeper:3.5.10", simpleLogger)
	default:
		return "", fmt.Errorf("unknown release of Kafka %q: choose %s, %s or %s", version, KafkaVersion, Kafka3, Kafka2)
	}
}

// KafkaTool returns the command that runs one of Kafka's tool classes, such as
// org.apache.kafka.tools.TopicCommand.
func KafkaTool(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	classpath, err := KafkaClasspath()
	if err != nil {
		return nil, err
	}
	return javaCommand(ctx, classpath, class, args...), nil
}

// Tool runs a tool class from the brokers' own release of Kafka to its end.
func (c *Cluster) Tool(ctx context.Context, class string, args ...string) error {
	kafka, ok := c.driver.(kafkaDriver)
	if !ok {
		return fmt.Errorf("%s has no Java tools", c.System)
	}
	return runToEnd(javaCommand(ctx, kafka.classpath, class, args...))
}

func javaCommand(ctx context.Context, classpath, class string, args ...string) *exec.Cmd {
	return Command(ctx, "java", slices.Concat(quickJVM, []string{"-cp", classpath, class}, args)...)
}

// kafkaDriver runs the seeds as combined KRaft nodes, and later brokers as brokers only. With ZooKeeper, all are only brokers.
type kafkaDriver struct {
	classpath string
	jvmFlags  []string
	clusterID string
}

func newKafkaDriver(version string, stock bool) (driver, error) {
	classpath, err := brokerClasspath(version)
	// A cluster ID is 16 bytes in base64: 22 characters, of which the last holds two bits.
	d := kafkaDriver{classpath: classpath, jvmFlags: quickJVM, clusterID: rand.Text()[:21] + "A"}
	if stock {
		d.jvmFlags = stockJVM
	}
	return d, err
}

func (d kafkaDriver) command(b *Broker) ([]string, error) {
	file := filepath.Join(b.dir, "server.properties")
	if err := writeProperties(file, kafkaSettings(b)); err != nil {
		return nil, err
	}
	if err := d.formatIfEmpty(b, file); err != nil {
		return nil, err
	}
	return slices.Concat([]string{"java"}, d.jvmFlags,
		[]string{"-Dlog4j2.level=INFO", "-cp", d.classpath, "kafka.Kafka", file}), nil
}

func (d kafkaDriver) formatIfEmpty(b *Broker, settingsFile string) error {
	if usesZooKeeper(b) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(b.DataDir, "meta.properties")); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return runToEnd(javaCommand(context.Background(), d.classpath, "kafka.tools.StorageTool",
		"format", "--cluster-id", d.clusterID, "--config", settingsFile))
}

func usesZooKeeper(b *Broker) bool { return b.Settings["zookeeper.connect"] != "" }

func kafkaSettings(b *Broker) map[string]string {
	seeds := b.cluster.seeds
	var voters []string
	for _, seed := range seeds {
		voters = append(voters, fmt.Sprintf("%d@%s", seed.ID, seed.ClusterAddr))
	}
	replicas, minInSync := fmt.Sprint(min(3, len(seeds))), fmt.Sprint(min(2, len(seeds)))
	settings := map[string]string{
		"node.id":                   fmt.Sprint(b.ID),
		"process.roles":             "broker",
		"listeners":                 "PLAINTEXT://" + b.Addr,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  strings.Join(voters, ","),
		"log.dirs":                  strings.Join(append([]string{b.DataDir}, b.MoreDataDirs...), ","),

		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            minInSync,
	}
	if usesZooKeeper(b) { // Such a release ignores the settings of KRaft.
		settings["broker.id"] = fmt.Sprint(b.ID)
	} else if slices.Contains(seeds, b) {
		settings["process.roles"] += ",controller"
		settings["listeners"] += ",CONTROLLER://" + b.ClusterAddr
	}
	maps.Copy(settings, b.Settings)
	return settings
}

func writeProperties(path string, settings map[string]string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = properties.LoadMap(settings).Write(file, properties.ISO_8859_1)
	return errors.Join(err, file.Close())
}

// ready returns nil once the broker's own metadata lists every broker that is running.
func (kafkaDriver) ready(ctx context.Context, b *Broker) error {
	client, err := kgo.NewClient(append(b.cluster.ClientOptions(), kgo.SeedBrokers(b.Addr))...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	for _, other := range b.cluster.Brokers() {
		listed := slices.ContainsFunc(response.Brokers, func(m kmsg.MetadataResponseBroker) bool { return m.NodeID == other.ID })
		if other.Running() && !listed {
			return fmt.Errorf("its metadata does not list %s", other)
		}
	}
	return nil
}

// The JVM ends with 128 plus the signal after running its shutdown hooks.
func (kafkaDriver) cleanExit(code int) bool { return code == 0 || code == 128+int(syscall.SIGTERM) }
