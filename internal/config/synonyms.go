package config

import (
	"errors"
	"fmt"
	"slices"
)

// checkSynonyms refuses a setting to which Kafka would give another value. Kafka merges its sources and then prefers
// one name, so log.retention.ms in the file beats KAFKA_LOG_RETENTION_HOURS. Here the stronger source wins. Either
// may be meant, and the wrong one could delete records or hide a log directory.
func (s *Settings) checkSynonyms() error {
	var errs []error
	for _, row := range table {
		chosen, given := s.given(row)
		// Kafka prefers neither of broker.id and node.id, and a data directory refuses another broker's ID.
		if !given || !isKafkaSource(chosen.depth) || row == brokerID.setting {
			continue
		}
		inKafka := chosen
		for o := range s.occurrences(row) {
			if isKafkaSource(o.depth) && slices.Index(row.names, o.name) < slices.Index(row.names, inKafka.name) {
				inKafka = o
			}
		}
		if inKafka.normal != chosen.normal {
			errs = append(errs, fmt.Errorf("%s and %s give one setting two values; the first has the higher source, but Kafka would use the second, so remove one",
				s.cite(row), s.layers[inKafka.depth].cite(inKafka.name.key)))
		}
	}
	return errors.Join(errs...)
}

// isKafkaSource reports whether Kafka has the source of the layer at depth too. For flags, that is --override.
func isKafkaSource(depth int) bool {
	return depth == fromFlags || depth == fromKafkaVariables || depth == fromFile
}
