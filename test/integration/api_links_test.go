package integration_test

import (
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations/links"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// compareLink runs a verification of the link to its end.
func (a apiClient) compareLink() admin.Verification {
	a.c.t.Helper()
	var result struct {
		Job string
		admin.Verification
	}
	eventually.True(a.c.t, "the comparison is done", func() bool {
		require.NoError(a.c.t, json.Unmarshal(a.must("POST /links/move/verify", fmt.Sprintf(`{"job": %q}`, result.Job)).Body, &result))
		return result.Done
	})
	return result.Verification
}

func TestALinkIsRunFromCreationToDeletionOverHTTP(t *testing.T) {
	t.Parallel()
	source, _ := securedSource(t)
	source.createTopic("payments", 1)
	source.writeValues("payments", "x")
	l := linked{newSecureCluster(t, 1, "SASL_PLAINTEXT", quickSync).adminClient(), source}
	l.addUsers("operator", "watcher")
	l.allow("operator", onCluster(kmsg.ACLOperationAlter))
	l.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	api, watcher := l.api(1, "operator", passwordOf("operator")), l.api(1, "watcher", passwordOf("watcher"))
	creation := func(password string) string {
		return fmt.Sprintf(`{"name": "move", "source": [%q], "throttle": "1MiB", "credentials":
			{"tls": true, "ca_certificates": %q, "mechanism": "SCRAM-SHA-256", "user": "link", "password": %q}}`, source.addr(1), authority.CertificatePEM(), password)
	}
	var said strings.Builder

	said.WriteString(api.refused(http.StatusBadRequest, "POST /links", creation("mistyped-secret")))
	assert.Contains(t, said.String(), "refuses the link's login (see the credentials)")
	plan := decoded[links.Plan](api, "POST /links/preview", creation(passwordOf("link")))
	require.Len(t, plan.Topics, 2)
	assert.Equal(t, new(int64(1)), plan.Topics[0].Records)
	api.awaitJSON("/links", `"total":0`)
	require.Equal(t, http.StatusCreated, api.call("POST /links", creation(passwordOf("link"))).Status)
	api.refused(http.StatusConflict, "POST /links", creation(passwordOf("link")))
	l.awaitCopied("orders", "payments")
	for request, body := range map[string]string{
		"POST /links": creation(passwordOf("link")), "POST /links/preview": creation(passwordOf("link")), "PATCH /links/move": `{"throttle": "none"}`,
		"POST /links/move/pause": "", "POST /links/move/resume": "", "POST /links/move/verify": "{}", "POST /links/move/promote": "{}",
		"POST /links/move/failover": "{}", "DELETE /links/move": "",
	} {
		said.WriteString(watcher.refused(http.StatusForbidden, request, body))
	}

	api.awaitJSON("/links/move", `"throttle":1048576`)
	api.must("PATCH /links/move", `{"throttle": 2097152}`)
	api.awaitJSON("/links/move", `"throttle":2097152`)
	api.must("PATCH /links/move", `{"throttle": "none", "groups": "billing.*"}`)
	api.awaitJSON("/links/move", `"groups":"billing\.\*","throttle":0`)
	assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /links/move", `{}`), "say what to change")
	assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /links/move", `{"throttle": "50mb"}`), "may mean bits")
	assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /links/move", `{"topics": "a,b"}`), `the choice of topics "a,b" is invalid`)
	assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /links/move", fmt.Sprintf(`{"source": [%q]}`, source.addr(1))), "give the credentials again")
	assert.Contains(t, api.refused(http.StatusConflict, "DELETE /links/move", ""), "still mirrors")
	verified := api.compareLink()
	assert.Equal(t, []any{2, int64(2), []string{}}, []any{verified.Partitions, verified.Records, verified.Differences})

	api.must("POST /links/move/pause", "")
	api.awaitJSON("/links/move/topics/payments", `"partition":0,"state":"paused","leader":1,"end_offset":1,[^{]*"lag":\{"records":null`)
	source.writeValues("payments", "not copied")
	preview := decoded[links.StopPreview](watcher, "POST /links/move/failover/preview", `{"topics": "pay.*"}`)
	require.Len(t, preview.Mirrors, 1)
	assert.Nil(t, preview.Lag.Records, "a paused link cannot know what it lacks")
	failed := decoded[links.Stopped](api, "POST /links/move/failover", `{"topics": "pay.*"}`)
	assert.Equal(t, []any{"payments", new(int64(1))}, []any{failed.Partitions[0].Topic, failed.Partitions[0].Offset})
	assert.Len(t, failed.Losses, 1)
	api.awaitJSON("/links/move", `"topic":"payments","state":"failed-over"`)
	l.writeValues("payments", "y")

	api.must("POST /links/move/resume", "")
	source.writeValues("orders", "b")
	promoted := decoded[links.Stopped](api, "POST /links/move/promote", `{}`)
	assert.Equal(t, []any{"orders", new(int64(2))}, []any{promoted.Partitions[0].Topic, promoted.Partitions[0].Offset})
	api.awaitJSON("/links/move", `"topic":"orders","state":"promoted"`)
	l.writeValues("orders", "c")
	said.Write(api.must("GET /links/move", "").Body)
	assert.Contains(t, string(api.must("DELETE /links/move", "").Body), "payments", "the source has a record that nothing will report again")
	api.awaitJSON("/links", `"total":0`)

	events := summarize(l.trail(audit.Filter{}))
	for _, action := range []string{"create-link", "alter-link", "stop-link", "delete-link"} {
		assert.Regexp(t, "User:operator "+action+` \S+ succeeded`, events)
		assert.Regexp(t, "User:watcher "+action+` \S+ denied`, events)
	}
	for _, secret := range []string{passwordOf("link"), "mistyped-secret"} {
		assert.NotContains(t, said.String()+events+l.logged(), secret)
	}
}

func TestALinkTakesItsClientCertificateAsTextAndNeverAsAPath(t *testing.T) {
	t.Parallel()
	source := newSecureCluster(t, 1, "SSL", "ssl.client.auth=required", "super.users=User:CN=admin")
	source.createTopic("orders", 1)
	api, identity := newSecureCluster(t, 1, "SASL_PLAINTEXT").api(1, "admin", passwordOf("admin")), authority.Issue(pkix.Name{CommonName: "admin"})
	creation := func(key string) string {
		return fmt.Sprintf(`{"name": "move", "source": [%q], "credentials": {"tls": true, "ca_certificates": %q, "certificate": %q, "key": %q}}`,
			source.addr(1), authority.CertificatePEM(), identity.CertificatePEM(), key)
	}
	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /links/preview", creation(writeFile(t, identity.KeyPEM()))), "a file's contents, and not its name")
	keyLine := strings.Split(identity.KeyPEM(), "\n")[1]
	assert.NotContains(t, api.refused(http.StatusBadRequest, "POST /links/preview", creation(identity.KeyPEM()[:120])), keyLine)
	assert.NotContains(t, api.refused(http.StatusUnprocessableEntity, "POST /links/preview", fmt.Sprintf(`{"credentials": {"ky": %q}}`, keyLine)), keyLine)
	assert.Len(t, decoded[links.Plan](api, "POST /links/preview", creation(identity.KeyPEM())).Topics, 1)
}

func TestAPromotionOverHTTPSaysWhatStandsInItsWay(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.source.beginWriting("writer", "orders", "undecided")
	l.create()
	l.awaitCopied("orders")
	assert.Regexp(t, "(?s)^nothing has been promoted.*a transaction is open at the source", l.api(1).refused(http.StatusConflict, "POST /links/move/promote", "{}"))
	l.api(1).awaitJSON("/links/move", `"state":"active".*"read_only_count":1`)
}
