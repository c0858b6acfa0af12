//go:build compat

package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestUsersACLsAndQuotasAreAdministered(t *testing.T) {
	parallel(t)
	cluster := harness.Run(t, harness.Options{Brokers: 1, TLS: true, Settings: map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_SSL", "sasl.enabled.mechanisms": "PLAIN",
		"authorizer.class.name": "standard", "cluster.admin.user": "admin", "cluster.admin.password": "admin-secret",
	}})
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DialTLSConfig(cluster.ClientTLS),
		kgo.SASL(plain.Auth{User: "admin", Pass: "admin-secret"}.AsMechanism()))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin, ctx := kadm.NewClient(client), t.Context()
	b := newBrowser(t, cluster.Broker(1).HTTPAddr)

	b.open("users")
	b.logInAs("admin", "admin-secret")
	b.await(`admin you`)
	b.click("Create user")
	for name, value := range map[string]string{"name": markup, "password": "hunter1", "again": "hunter2"} {
		b.fill(name, value)
	}
	b.click("Create")
	b.await(`The two passwords differ`)
	b.fill("again", "hunter1")
	b.click("Create")
	b.await(`planted.* SCRAM-SHA-256, SCRAM-SHA-512`)
	users, err := admin.DescribeUserSCRAMs(ctx)
	require.NoError(t, err)
	require.Contains(t, users, markup)
	b.clickInRow("planted", "Password")
	for name, value := range map[string]string{"password": "hunter3", "again": "hunter3", "keep_old": "1 h"} {
		b.fill(name, value)
	}
	b.look("user-password")
	b.click("Change password")
	b.await(`The old password works until`)
	b.look("users")

	b.clickInRow("planted", "ACLs")
	b.await(`There is no such ACL`)
	b.click("Allow")
	b.fill("topics", "orders, payments")
	b.fill("group", markup)
	b.look("acl-allow")
	b.click("Allow")
	b.await(`allow read group .*planted.* allow read topic orders any .* allow read topic payments any`)
	b.click("Allow")
	b.fill("role", "producer")
	for name, value := range map[string]string{"topics": "shop-", "transactional_id": "shop-", "prefixed": "on", "hosts": "10.0.0.1"} {
		b.fill(name, value)
	}
	b.click("Allow")
	b.await(`write topics that begin with shop- 10.0.0.1 .* write transactional IDs that begin with shop-`)
	b.click("Deny")
	b.fill("role", "custom")
	b.fill("operation", "alter")
	b.fill("resource_type", "cluster")
	b.click("Deny")
	b.await(`deny alter the cluster`)
	b.look("acls")
	b.clickInRow("payments", "Delete")
	b.look("acl-delete")
	b.click("Delete ACL")
	b.await(`Deleted the ACL`)
	described, err := admin.DescribeACLs(ctx, kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().Allow().AllowHosts().Deny().DenyHosts())
	require.NoError(t, err)
	var names []string
	for _, acl := range described[0].Described {
		require.Equal(t, "User:"+markup, acl.Principal)
		names = append(names, acl.Name)
	}
	require.ElementsMatch(t, []string{markup, "orders", "shop-", "shop-", "kafka-cluster"}, names)

	limits := func() map[string]float64 {
		quotas, err := admin.DescribeClientQuotas(ctx, false, nil)
		require.NoError(t, err)
		values := map[string]float64{}
		for _, quota := range quotas {
			for _, value := range quota.Values {
				values[value.Key] = value.Value
			}
		}
		return values
	}
	b.click("Quotas")
	b.click("Set quota")
	b.fill("kind", "user client")
	for name, value := range map[string]string{"user": markup, "produce": "10 MB/s", "fetch": "1 GiB"} {
		b.fill(name, value)
	}
	b.look("quota-set")
	b.click("Set")
	b.await(`planted.* with each other client ID 10 MB/s 1 GiB/s`)
	b.click("Set quota")
	b.fill("kind", "ip")
	b.fill("connections", "1000")
	b.click("Set")
	b.await(`each other address .*1000/s`)
	b.clickInRow("planted", "Edit")
	b.fill("fetch", "")
	b.fill("request", "50%")
	b.click("Apply")
	b.await(`10 MB/s – 50%`)
	assert.Equal(t, map[string]float64{"producer_byte_rate": 10e6, "request_percentage": 50, "connection_creation_rate": 1000}, limits())
	b.look("quotas")
	b.clickInRow("planted", "Delete")
	b.click("Delete quota")
	b.await(`Deleted the quota`)
	assert.Equal(t, map[string]float64{"connection_creation_rate": 1000}, limits())

	b.click("Users")
	b.await(`SCRAM-SHA-256`)
	b.clickInRow("planted", "Delete")
	b.fill("confirmation", markup)
	b.click("Delete user")
	b.await(`Deleted user`)
	users, err = admin.DescribeUserSCRAMs(ctx)
	require.NoError(t, err)
	require.NotContains(t, users, markup)
	b.clickInRow("admin", "Delete")
	b.await(`This is your own user`)
	b.look("user-delete")
}
