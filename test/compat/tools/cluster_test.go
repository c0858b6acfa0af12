//go:build compat

package tools_test

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
)

func (s *shell) clusterID() string {
	described, err := s.Admin.BrokerMetadata(s.t.Context())
	require.NoError(s.t, err)
	return described.Cluster
}

func cluster(s *shell) {
	s.run("kafka-cluster", "cluster-id", bootstrapOption, s.Bootstrap()).is("Cluster ID: " + s.clusterID())
	endpoints := s.run("kafka-cluster", "list-endpoints", bootstrapOption, s.Bootstrap(), "--include-fenced-brokers")
	for _, broker := range s.Brokers() {
		endpoints.has("%d %s null unfenced broker", broker.ID, strings.ReplaceAll(broker.Addr, ":", " "))
	}
}

func features(s *shell) {
	s.run("kafka-features", "describe").
		has(`Feature: ikada.level SupportedMinVersion: 1 SupportedMaxVersion: %d FinalizedVersionLevel: %[1]d Epoch: \d+`, version.MaxLevel)
}

func metadataQuorum(s *shell) {
	s.run("kafka-metadata-quorum", "describe", "--status").
		has("ClusterId: %s", s.clusterID()).has("LeaderId: [123]").has(`HighWatermark: [1-9]\d*`).
		has(`CurrentVoters: \[({"id": [123], [^}]*}(, )?){3}\]`).has(`CurrentObservers: \[\]`)
	replication := s.run("kafka-metadata-quorum", "describe", "--replication").has(`\d .* Leader`)
	for _, broker := range s.Brokers() {
		replication.has(`%d \S+ [1-9]\d* \d+ \d+ -?\d+ (Leader|Follower)`, broker.ID)
	}
}

func brokerAPIVersions(s *shell) {
	listed := s.run("kafka-broker-api-versions").has(`Produce\(0\): 0 to 13 \[usable: 13\],`).has(`EndTxn\(26\): 0 to 5 \[usable: 5\],`)
	for _, broker := range s.Brokers() {
		listed.has(`%s \(id: %d .*\) -> \(`, broker.Addr, broker.ID)
	}
}
