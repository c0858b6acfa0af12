package integration_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/broker/brokertest"
	"github.com/ikada-io/ikada/internal/secret"
)

var aclSettings = map[string]string{"authorizer.class.name": "standard", "super.users": "User:ANONYMOUS"}

// requireOutsiderIsRefused starts a broker that has no logins and asks to join through broker 1.
func (c *cluster) requireOutsiderIsRefused(settings ...string) {
	c.t.Helper()
	brokers := len(call[*kmsg.MetadataResponse](c.dial(1), metadataRequest(12)).Brokers)
	outsider := prepareCluster(c.t, 1, settings...)
	outsider.settings[1]["broker.id"], outsider.settings[1]["cluster.join"] = "9", c.settings[1]["cluster.listen"]
	outsider.launch(1)
	outsider.awaitLog("do not share a secret.*give every broker the same file from 'ikada cluster secret FILE'")
	require.NotContains(c.t, outsider.logged(), "joining a cluster")
	require.Len(c.t, call[*kmsg.MetadataResponse](c.dial(1), metadataRequest(12)).Brokers, brokers)
}

func TestASingleBrokerWithACLsServesAndAdmitsNoOtherNode(t *testing.T) {
	t.Parallel()
	c := prepareCluster(t, 1, "cluster.insecure=true")
	maps.Copy(c.settings[1], aclSettings)
	c.startAll().createTopic("orders", 1)
	c.write(numbered("orders", 1, 3)...)
	require.Len(t, c.consume("orders", 3), 3)
	c.requireOutsiderIsRefused()
	c.requireOutsiderIsRefused("cluster.insecure=true", "cluster.secret.file="+writeFile(t, secret.New()))
	c.awaitLog("refused a caller on the cluster port.*this one has none, and so runs alone")
}

func TestAClusterGetsACLsAndASecretOneBrokerAtATime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("orders", 1)
	secretFile := writeFile(t, secret.New())
	for id := int32(1); id <= 3; id++ {
		c.stop(id)
		maps.Copy(c.settings[id], aclSettings)
		// The data directory knows of the other brokers, even if the settings name none.
		for _, seeds := range []string{"", c.settings[id]["cluster.join"]} {
			c.settings[id]["cluster.join"] = seeds
			_, err := broker.Start(broker.Config{Settings: c.settings[id]})
			require.ErrorContains(t, err, "make a secret with 'ikada cluster secret FILE'")
		}
		c.settings[id]["cluster.secret.file"], c.settings[id]["cluster.insecure"] = secretFile, "true"
		c.start(id)
		c.write(numbered("orders", 1, 1)...)
	}
	c.requireOutsiderIsRefused()
	require.Len(t, c.consume("orders", 3), 3)
}

func TestATestClusterWithACLsNeedsNoSecretFromItsUser(t *testing.T) {
	t.Parallel()
	require.Len(t, brokertest.Start(t, brokertest.Options{Brokers: 2, Settings: aclSettings}).Addrs(), 2)
}
