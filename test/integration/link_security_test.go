package integration_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// securedSource has a topic with one record, and a user "link" that may only read and describe.
func securedSource(t *testing.T) (adminClient, *clientauth.Credentials) {
	source := newSecureCluster(t, 1, "SASL_SSL").adminClient()
	source.addUsers("link", "alice")
	source.allow("link", onTopic(kmsg.ACLOperationRead, "*"), onTopic(kmsg.ACLOperationDescribeConfigs, "*"), onGroup(kmsg.ACLOperationDescribe, "*"),
		onCluster(kmsg.ACLOperationDescribe), onCluster(kmsg.ACLOperationDescribeConfigs))
	source.createTopic("orders", 1)
	source.writeValues("orders", "a")
	return source, &clientauth.Credentials{
		TLS: true, Trust: clientauth.Store{Data: []byte(authority.CertificatePEM())}, Mechanism: "SCRAM-SHA-256", User: "link", Password: passwordOf("link"),
	}
}

func (o adminClient) aclsOf(user string) (acls []string) {
	o.t.Helper()
	filter := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().Allow("User:" + user).AllowHosts()
	results, err := o.kafka.DescribeACLs(testContext(o.t), filter)
	require.NoError(o.t, err)
	for _, acl := range results[0].Described {
		acls = append(acls, fmt.Sprint(acl.Operation, " ", acl.Name))
	}
	slices.Sort(acls)
	return acls
}

func (o adminClient) setProduceQuota(user string, rate float64) {
	o.t.Helper()
	_, err := o.kafka.AlterClientQuotas(testContext(o.t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: admin.UserEntity, Name: &user}}, Ops: []kadm.AlterClientQuotaOp{{Key: admin.ProduceRate, Value: rate, Remove: rate == 0}},
	}})
	require.NoError(o.t, err)
}

func (o adminClient) produceQuotas() map[string]float64 {
	o.t.Helper()
	described, err := o.kafka.DescribeClientQuotas(testContext(o.t), false, nil)
	require.NoError(o.t, err)
	quotas := map[string]float64{}
	for _, quota := range described {
		quotas[*quota.Entity[0].Name] = quota.Values[0].Value
	}
	return quotas
}

func TestALinkCopiesACLsAndQuotasAndRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	source, credentials := securedSource(t)
	l := linked{newSecureCluster(t, 1, "SASL_PLAINTEXT", quickSync).adminClient(), source}
	source.allow("alice", onTopic(kmsg.ACLOperationRead, "orders"), onGroup(kmsg.ACLOperationRead, "both"), onCluster(kmsg.ACLOperationAlter),
		onTopic(kmsg.ACLOperationRead, "__ikada_audit"))
	l.allow("alice", onGroup(kmsg.ACLOperationRead, "both"))
	source.setProduceQuota("alice", 1e6)
	source.setProduceQuota("bob", 2e6)
	l.setProduceQuota("bob", 3e6)
	request := l.request()
	request.Credentials = credentials
	plan, err := l.ikada.CreateLink(testContext(t), request)
	require.NoError(t, err)
	for _, text := range []string{"makes nobody an administrator", "audit trail", `user "alice": no API gives out its password`, `the quota of user "bob"`} {
		require.Contains(t, fmt.Sprint(plan.LeftOut), text)
	}
	require.Equal(t, []string{"READ both", "READ orders"}, l.aclsOf("alice"))
	require.Equal(t, map[string]float64{"alice": 1e6, "bob": 3e6}, l.produceQuotas())
	l.awaitCopied("orders")

	_, err = source.kafka.DeleteACLs(testContext(t), kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().Allow("User:alice").AllowHosts())
	require.NoError(t, err)
	source.setProduceQuota("alice", 0)
	source.setProduceQuota("bob", 0)
	eventually.True(t, "the revocations arrive", func() bool { return len(l.aclsOf("alice")) == 1 && len(l.produceQuotas()) == 1 })
	require.Equal(t, []string{"READ both"}, l.aclsOf("alice"))
	require.Equal(t, map[string]float64{"bob": 3e6}, l.produceQuotas())

	l.addUsers("alice")
	l.allow("alice", onCluster(kmsg.ACLOperationDescribe))
	outsider := admin.NewClient(l.clientWith(append(l.as("alice"), admin.ClientOptions()...)...))
	_, err = outsider.CreateLink(testContext(t), request)
	require.ErrorIs(t, err, kerr.ClusterAuthorizationFailed)
}

func TestASourcesPasswordIsNeverShownAndOutlastsARotation(t *testing.T) {
	t.Parallel()
	source, credentials := securedSource(t)
	l := linked{newCluster(t, 1, quickSync).adminClient(), source}
	request := l.request()
	request.Credentials = credentials
	create := func() error { _, err := l.ikada.CreateLink(testContext(t), request); return err }
	require.ErrorContains(t, create(), "this cluster has none")
	restartWith := func(secrets string) {
		l.stop(1)
		l.settings[1]["cluster.secret.file"] = writeFile(t, secrets)
		l.start(1)
	}
	first, second := secret.New(), secret.New()
	restartWith(first)
	require.ErrorContains(t, create(), "any client of this cluster could read the mirrors")
	request.SkipACLs, credentials.Password = true, "wrong"
	require.ErrorContains(t, create(), "refuses the link's login")
	credentials.Password = passwordOf("link")
	require.NoError(t, create())
	l.awaitCopied("orders")
	require.ErrorContains(t, l.ikada.AlterLink(testContext(t), admin.LinkRequest{Name: linkName, Source: []string{l.addr(1)}}), "give --source-config again")

	restartWith(second + "\n" + first)
	l.awaitLog("with the new cluster secret")
	restartWith(second)
	source.writeValues("orders", "b")
	l.awaitCopied("orders")

	restartWith(secret.New())
	l.awaitLinkProblem("encrypted with another cluster secret")
	require.NoError(t, l.ikada.AlterLink(testContext(t), admin.LinkRequest{Name: linkName, Credentials: credentials}))
	source.writeValues("orders", "c")
	l.awaitCopied("orders")

	backup, err := l.ikada.Backup(testContext(t))
	require.NoError(t, err)
	shown := fmt.Sprint(l.logged(), string(backup), l.await("it is described", func(admin.Link) bool { return true }))
	require.NotContains(t, shown, credentials.Password)
	l.stop(1)
	require.NoError(t, filepath.WalkDir(l.settings[1]["log.dirs"], func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path)
			require.NotContains(t, string(data), credentials.Password, path)
		}
		return err
	}))
}

func TestALinkSaysSoIfItsSourceGainsACLsThatAreOffHere(t *testing.T) {
	t.Parallel()
	l := linked{newCluster(t, 1, quickSync).adminClient(), newCluster(t, 1, "authorizer.class.name=standard", "allow.everyone.if.no.acl.found=true").adminClient()}
	l.create()
	_, err := l.source.kafka.CreateACLs(testContext(t), kadm.NewACLs().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead).Allow("User:alice"))
	require.NoError(t, err)
	l.await("the exposure is listed", func(link admin.Link) bool {
		return strings.Contains(fmt.Sprint(link.LeftOut), "any client can read the mirrors")
	})
}

func TestALinkCopiesEveryKindOfQuota(t *testing.T) {
	t.Parallel()
	source, credentials := securedSource(t)
	l := linked{newSecureCluster(t, 1, "SASL_PLAINTEXT", quickSync).adminClient(), source}
	set := func(request, mutation, connection float64) {
		require.NoError(t, source.setQuota("user", "alice", admin.RequestPercentage, request).Err)
		require.NoError(t, source.setQuota("client-id", "app", admin.MutationRate, mutation).Err)
		require.NoError(t, source.setQuota("ip", "192.0.2.1", admin.ConnectionRate, connection).Err)
	}
	set(12.5, 0.25, 7)
	request := l.request()
	request.Credentials = credentials
	_, err := l.ikada.CreateLink(testContext(t), request)
	require.NoError(t, err)
	require.Equal(t, map[string]float64{"alice": 12.5, "app": 0.25, "192.0.2.1": 7}, l.produceQuotas())
	set(0, 3, 0)
	eventually.True(t, "the changes arrive", func() bool { return maps.Equal(map[string]float64{"app": 3}, l.produceQuotas()) })
}
