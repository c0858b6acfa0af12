package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithLoginsNoNodeIsAdmittedWithoutASecret(t *testing.T) {
	for _, logins := range []string{
		"listeners=SASL_PLAINTEXT://:1", "authorizer.class.name=standard",
		"listeners=SSL://:1 ssl.keystore.location=k ssl.truststore.location=t ssl.client.auth=required",
	} {
		for lines, want := range map[string]Admission{
			"":                            AdmitNobody,
			"cluster.insecure=true":       AdmitNobody,
			"cluster.listen=:9093":        AdmitNobody,
			"cluster.join=localhost:9093": AdmitNobody,
			"cluster.secret.file=s":       AdmitSameSecret,

			"cluster.secret.file=s cluster.insecure=true": AdmitMembers,
		} {
			assert.Equal(t, want, loadLines(t, logins+" "+lines).Node().Admission, logins+" "+lines)
		}
		for _, lines := range []string{"cluster.join=127.0.0.1:9193", "cluster.join=127.0.0.1:9093,127.0.0.1:9193 cluster.insecure=true"} {
			_, err := Load(Sources{File: write(t, strings.ReplaceAll(logins+" "+lines, " ", "\n"))})
			assert.ErrorIs(t, err, ErrNeedsSecret, logins+" "+lines)
		}
	}
	assert.Equal(t, AdmitNobody, loadLines(t, "security.inter.broker.protocol=SASL_SSL").Node().Admission)
	assert.Equal(t, AdmitAnyNode, loadLines(t, "cluster.secret.file=s cluster.insecure=true").Node().Admission)
}
