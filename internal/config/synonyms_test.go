package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAValueThatKafkaWouldNotUseIsRefused(t *testing.T) {
	_, err := Load(Sources{File: write(t, "log.retention.ms=-1\n"), Environment: []string{"KAFKA_LOG_RETENTION_HOURS=1"}})
	require.ErrorContains(t, err, `log.retention.hours="1" (in a KAFKA_* variable) and log.retention.ms="-1" (in `)

	for _, row := range table {
		for i, preferred := range row.names {
			for _, other := range row.names[i+1:] {
				_, err := Load(Sources{File: write(t, preferred.key+"=1\n"), Overrides: map[string]string{other.key: "2"}})
				if row == brokerID.setting {
					assert.NoError(t, err)
				} else if assert.ErrorContains(t, err, other.key+`="2" (on the command line) and `+preferred.key+`="1"`) {
					mustLoad(t, Sources{File: write(t, other.key+"=1\n"), Overrides: map[string]string{preferred.key: "2"}})
				}
			}
		}
	}
}

func TestSynonymsThatLeaveNoDoubtAreAccepted(t *testing.T) {
	for _, test := range []struct{ file, variables string }{
		{"log.retention.ms=3600000", "KAFKA_LOG_RETENTION_HOURS=1"},
		{"log.retention.ms=-1", "KAFKA_LOG_RETENTION_HOURS=2 KAFKA_LOG_RETENTION_MS=3600000"},
		{"log.retention.ms=-1", "IKADA_LOG_RETENTION_HOURS=1"},
		{"log.retention.ms=-1", "KAFKA_LOG_RETENTION_HOURS=2 IKADA_LOG_RETENTION_MINUTES=60"},
		{"log.retention.hours=1", "IKADA_IMAGE_LOG_RETENTION_MS=5"},
	} {
		s := mustLoad(t, Sources{File: write(t, test.file), Environment: strings.Fields(test.variables)})
		assert.Equal(t, hourMs, s.Topic(nil).RetentionMs, test)
	}
}
