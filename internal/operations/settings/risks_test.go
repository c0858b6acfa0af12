package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPreviewWarnsOfAMinimumISRAtEitherExtreme(t *testing.T) {
	at := func(value string) InForce { return InForce{"min.insync.replicas": {Value: &value}} }
	for value, want := range map[string]string{"5": "restarting one broker", "3": "restarting one broker", "1": "only its leader"} {
		assert.Contains(t, strings.Join(risks(at("2"), at(value), 3), " "), want, value)
	}
	assert.Empty(t, risks(at("3"), at("2"), 3))
	assert.Empty(t, risks(at("3"), at("3"), 3))
	assert.Empty(t, risks(at("1"), at("2"), 1))
}

func TestAPreviewWarnsOfWhatAPowerCutOrARestoreWouldLose(t *testing.T) {
	for _, change := range [][4]string{{"flush.messages", "1", "9223372036854775807", "lose power"}, {"remote.backup.enable", "true", "false", "backup"}} {
		safe, risky := InForce{change[0]: {Value: &change[1]}}, InForce{change[0]: {Value: &change[2]}}
		assert.Contains(t, strings.Join(risks(safe, risky, 3), " "), change[3])
		assert.Empty(t, risks(risky, safe, 3))
	}
}
