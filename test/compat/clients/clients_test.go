//go:build compat

// Package clients_test runs the same scenarios with every mainstream Kafka client.
package clients_test

import (
	"testing"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

var (
	classicOnly   = []string{drivers.ClassicProtocol}
	bothProtocols = []string{drivers.ClassicProtocol, drivers.ConsumerProtocol}
)

type library struct {
	name      string
	start     func(*testing.T) drivers.Driver
	protocols []string
	codecs    []string
}

var libraries = []library{
	{"java-4", func(t *testing.T) drivers.Driver { return drivers.Java(t, drivers.Java4) }, bothProtocols, testbed.Codecs},
	{"java-3", func(t *testing.T) drivers.Driver { return drivers.Java(t, drivers.Java3) }, classicOnly, testbed.Codecs},
	{"spring-kafka", drivers.Spring, classicOnly, testbed.Codecs},
	{"kcat", func(*testing.T) drivers.Driver { return drivers.Kcat{} }, classicOnly, testbed.Codecs},
	{"confluent-kafka", drivers.Confluent, bothProtocols, testbed.Codecs},
	{"kafka-python", drivers.KafkaPython, classicOnly, testbed.Codecs},
	{"kafkajs", drivers.KafkaJS, classicOnly, []string{"none", "gzip"}},
	{"sarama", func(*testing.T) drivers.Driver { return drivers.Sarama{} }, classicOnly, testbed.Codecs},
	{"franz-go", func(*testing.T) drivers.Driver { return drivers.Franz{} }, bothProtocols, testbed.Codecs},
}

func TestScenarios(t *testing.T) {
	bed := testbed.Start(t, testbed.QuickGroups)
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			t.Parallel()
			c := client{bed: bed, driver: library.start(t), protocol: drivers.ClassicProtocol}
			t.Run("produce and consume", c.producesAndConsumes)
			t.Run("headers", c.keepsHeaders)
			t.Run("null keys and values", c.tellsNullFromEmpty)
			t.Run("seek by time", c.seeksByTime)
			for _, codec := range library.codecs {
				t.Run("codec "+codec, func(t *testing.T) { c.compresses(t, codec) })
			}
			for _, c.protocol = range library.protocols {
				t.Run(c.protocol+" group rebalances", c.rebalances)
				t.Run(c.protocol+" group resumes", c.commitsAndResumes)
			}
		})
	}
}
