package integration_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/access"
)

func TestTheAPIAdministersUsersAndNeverShowsAPassword(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	api := c.api(1, "admin", passwordOf("admin"))
	logsIn := func(password string) bool { return c.dial(1).tryLogin("\x00shop/eu\x00"+password).ErrorCode == 0 }
	var said strings.Builder

	said.Write(api.must("POST /users", `{"name": "shop/eu", "password": "hunter1"}`).Body)
	assert.True(t, logsIn("hunter1"))
	for body, status := range map[string]int{
		`{"name": "shop/eu", "password": "hunter9"}`: http.StatusConflict, `{"name": "User:bob", "password": "hunter9"}`: http.StatusBadRequest,
		`{"name": "bob", "password": " hunter9"}`: http.StatusBadRequest, `{"name": "bob ", "password": "hunter9"}`: http.StatusBadRequest,
		`{"name": "", "password": "hunter9"}`: http.StatusBadRequest, `{"name": "bob", "password": ""}`: http.StatusBadRequest,
		`{"name": "bob", "password": "` + strings.Repeat("hunter9", 1000) + `"}`: http.StatusBadRequest,
		`{"name": "bob", "password": ["hunter9"]}`:                               http.StatusUnprocessableEntity,
		`{"password": "hunter9"}`:                                                http.StatusUnprocessableEntity,
		`{"name": "bob", "password": "hunter9"`:                                  http.StatusBadRequest,
	} {
		response := api.call("POST /users", body)
		assert.Equal(t, status, response.Status, "%.100s: %s", body, response.Body)
		said.Write(response.Body)
	}
	said.WriteString(api.refused(http.StatusNotFound, "PUT /users/bob/password", `{"password": "hunter9"}`))
	said.WriteString(api.refused(http.StatusBadRequest, "PUT /users/shop%2Feu/password", `{"password": "hunter9", "keep_old": "hunter1"}`))
	assert.Contains(t, api.refused(http.StatusBadRequest, "PUT /users/shop%2Feu/password", `{"password": "hunter9", "keep_old": "999999 d"}`), "366 d")

	said.Write(api.must("PUT /users/shop%2Feu/password", `{"password": "hunter2", "keep_old": "1 h"}`).Body)
	assert.True(t, logsIn("hunter1") && logsIn("hunter2"))
	users := decoded[apiList[access.User]](api, "GET /users?filter=SHOP", "").Items
	require.Len(t, users, 1)
	assert.False(t, users[0].OldUntil.IsZero())
	said.Write(api.must("PUT /users/shop%2Feu/password", `{"password": "hunter3"}`).Body)
	assert.Equal(t, []bool{false, true}, []bool{logsIn("hunter2"), logsIn("hunter3")})

	api.must("DELETE /users/shop%2Feu", "")
	assert.False(t, logsIn("hunter3"))
	api.refused(http.StatusNotFound, "DELETE /users/shop%2Feu", "")
	trail, err := json.Marshal(c.adminClient().trail(audit.Filter{}))
	require.NoError(t, err)
	assert.NotContains(t, said.String()+string(trail)+c.logged(), "hunter")
}

func TestOnlyOneOfSimultaneousRequestsCreatesAUser(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	api := c.api(1, "admin", passwordOf("admin"))
	api.must("GET /users", "")
	passwords := []string{"one", "two", "three", "four", "five", "six"}
	statuses := operations.SideBySide(passwords, func(password string) int {
		return api.call("POST /users", `{"name": "bob", "password": "`+password+`"}`).Status
	})
	require.ElementsMatch(t, append(slices.Repeat([]int{http.StatusConflict}, len(passwords)-1), http.StatusCreated), statuses)
	require.Zero(t, c.dial(1).tryLogin("\x00bob\x00"+passwords[slices.Index(statuses, http.StatusCreated)]).ErrorCode)
}

func aclQuery(acl access.ACL) string {
	return url.Values{
		"principal": {acl.Principal}, "permission": {acl.Permission}, "operation": {acl.Operation},
		"resource_type": {acl.ResourceType}, "pattern_type": {acl.PatternType}, "name": {acl.Name}, "host": {acl.Host},
	}.Encode()
}

func TestTheAPIDeletesExactlyTheACLThatIsNamed(t *testing.T) {
	t.Parallel()
	api := newSecureCluster(t, 1, "SASL_PLAINTEXT").api(1, "admin", passwordOf("admin"))
	listed := func(query string) []access.ACL { return decoded[apiList[access.ACL]](api, "GET /acls"+query, "").Items }
	for _, body := range []string{
		`"allow", "principals": ["alice", "*"], "operations": ["read", "all"], "topics": ["orders", "*"], "hosts": ["*", "10.0.0.1"]`,
		`"deny", "principals": ["alice"], "operations": ["read"], "topics": ["orders"]`,
		`"allow", "principals": ["alice"], "operations": ["read"], "topics": ["orders"], "groups": ["orders"], "prefixed": true`,
		`"allow", "principals": ["Group:ops"], "operations": ["describe-configs"], "transactional_ids": ["t"], "cluster": true`,
	} {
		api.must("POST /acls", `{"permission": `+body+`}`)
	}
	for query, want := range map[string]int{"": 21, "?topic=orders-eu": 9, "?principal=Group:ops": 2, "?filter=OPS&cluster=true": 1, "?group=orders": 1} {
		assert.Len(t, listed(query), want, query)
	}
	many := `["` + strings.Repeat(`a", "`, 200) + `a"]`
	for body, cause := range map[string]string{
		`"principals": ["a"], "operations": [], "topics": ["t"]`: "an ACL needs", `"principals": ["a"], "operations": ["read"]`: "an ACL needs",
		`"principals": ["a"], "operations": ["any"], "topics": ["t"]`:           "no operation",
		`"principals": ` + many + `, "operations": ["read"], "topics": ` + many: "the limit is 10000",
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "POST /acls", `{"permission": "allow", `+body+`}`), cause)
	}

	remaining := listed("")
	for _, widen := range []func(*access.ACL){
		func(a *access.ACL) { a.Operation = "any" }, func(a *access.ACL) { a.PatternType = "match" },
		func(a *access.ACL) { a.ResourceType = "any" }, func(a *access.ACL) { a.Permission = "any" },
	} {
		acl := remaining[0]
		widen(&acl)
		api.refused(http.StatusBadRequest, "DELETE /acls?"+aclQuery(acl), "")
	}
	api.refused(http.StatusUnprocessableEntity, "DELETE /acls?principal=User:alice", "")
	for i, acl := range remaining {
		api.must("DELETE /acls?"+aclQuery(acl), "")
		require.True(t, slices.Equal(remaining[i+1:], listed("")), "after %v", acl)
	}
	api.refused(http.StatusNotFound, "DELETE /acls?"+aclQuery(remaining[0]), "")
}

func TestTheAPISetsQuotasInHumanUnits(t *testing.T) {
	t.Parallel()
	type quota struct {
		access.Quota
		Human access.Limits
	}
	api := newCluster(t, 1).api(1)
	assert.Contains(t, api.refused(http.StatusConflict, "GET /acls", ""), "authorizer.class.name=standard")

	set := decoded[quota](api, "PATCH /quotas", `{"user": "User:alice", "default_client_id": true, "produce": "10 MB/s", "fetch": "1.5GiB", "mutations": "1.1250"}`)
	assert.Equal(t, int64(10e6), *set.Produce)
	assert.Equal(t, access.Limits{Produce: "10 MB/s", Fetch: "1.5 GiB/s", Mutations: "1.1250/s"}, set.Human)
	set = decoded[quota](api, "PATCH /quotas", `{"user": "alice", "default_client_id": true, "fetch": "none", "request": "50%", "mutations": "1.1250/s"}`)
	assert.Equal(t, access.Limits{Produce: "10 MB/s", Request: "50%", Mutations: "1.1250/s"}, set.Human)
	api.must("PATCH /quotas", `{"user": "alice", "produce": "20 MB"}`)
	api.must("PATCH /quotas", `{"default_ip": true, "connections": "1000"}`)
	for body, cause := range map[string]string{
		`{"produce": "1 MB"}`: "say whose quota it is, with user,", `{"user": "bob"}`: "give a rate", `{"user": "bob", "produce": "0"}`: "cannot be 0",
		`{"user": "bob", "fetch": "100 Mb/s"}`: "bits", `{"user": "*", "fetch": "1 MB"}`: "write default_user", `{"ip": "10.0.0.1", "fetch": "1 MB"}`: "only connections",
		`{"user": "bob", "fetch": " "}`: "fetch cannot be",
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /quotas", body), cause)
	}
	assert.Equal(t, 3, decoded[apiList[quota]](api, "GET /quotas", "").Total)

	assert.Equal(t, "20 MB/s", decoded[quota](api, "DELETE /quotas?user=alice", "").Human.Produce)
	api.refused(http.StatusNotFound, "DELETE /quotas?user=alice", "")
	api.refused(http.StatusBadRequest, "DELETE /quotas", "")
	assert.Equal(t, []quota{set}, decoded[apiList[quota]](api, "GET /quotas?filter=ALI", "").Items)
}

func TestChangesOfAccessOverHTTPObeyACLsAndAreAudited(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice", "viewer", "nobody")
	c.allow("alice", onCluster(kmsg.ACLOperationAlter), onCluster(kmsg.ACLOperationAlterConfigs))
	c.allow("viewer", onCluster(kmsg.ACLOperationDescribe), onCluster(kmsg.ACLOperationDescribeConfigs))
	o, alice, viewer := c.adminClient(), c.api(1, "alice", passwordOf("alice")), c.api(1, "viewer", passwordOf("viewer"))
	for _, request := range []string{"GET /users", "GET /acls", "GET /quotas"} {
		viewer.must(request, "")
		c.api(1, "nobody", passwordOf("nobody")).refused(http.StatusForbidden, request, "")
	}
	assert.NotContains(t, summarize(o.trail(audit.Filter{User: "viewer"})), "denied")
	// The password is checked just before it is hashed, so this refusal shows that the right is checked earlier.
	viewer.refused(http.StatusForbidden, "POST /users", `{"name": "bob", "password": ""}`)
	viewer.refused(http.StatusForbidden, "PUT /users/alice/password", `{"password": "", "keep_old": "1 h"}`)

	acl := access.ACL{Principal: "User:bob", Permission: "allow", Operation: "read", ResourceType: "topic", PatternType: "literal", Name: "orders", Host: "*"}
	for _, change := range []struct{ request, body, action, outcome string }{
		{"POST /users", `{"name": "bob", "password": "first"}`, "set-password", "user:bob succeeded: created"},
		{"PUT /users/bob/password", `{"password": "second"}`, "set-password", "user:bob succeeded: SCRAM"},
		{"DELETE /users/bob", "", "AlterUserSCRAMCredentials", "user:bob succeeded: deleted"},
		{"POST /acls", `{"permission": "allow", "principals": ["bob"], "operations": ["read"], "topics": ["orders"]}`, "CreateACLs", "topic:orders succeeded"},
		{"DELETE /acls?" + aclQuery(acl), "", "DeleteACLs", "topic:orders succeeded"},
		{"PATCH /quotas", `{"user": "bob", "fetch": "1 MB"}`, "AlterClientQuotas", "quota:user=bob succeeded: created"},
		{"DELETE /quotas?user=bob", "", "AlterClientQuotas", "quota:user=bob succeeded: deleted"},
	} {
		viewer.refused(http.StatusForbidden, change.request, change.body)
		alice.must(change.request, change.body)
		o.awaitAudited("User:viewer "+change.action+" cluster denied", "User:alice "+change.action+" "+change.outcome)
	}
}
