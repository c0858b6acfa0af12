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
