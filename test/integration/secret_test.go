package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/secret"
)

func TestAClusterGetsASecretAndRotatesItWhileServing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("orders", 1)
	producer, written := c.client(kgo.DefaultProduceTopic("orders")), 0
	roll := func(insecure bool, secrets ...string) {
		for id := int32(1); id <= 3; id++ {
			c.stop(id)
			c.settings[id]["cluster.secret.file"], c.settings[id]["cluster.insecure"] = writeFile(t, strings.Join(secrets, "\n")), fmt.Sprint(insecure)
			c.start(id) // which waits until it is back in the ISR
			require.NoError(t, producer.ProduceSync(testContext(t), kgo.StringRecord("value")).FirstErr())
			written++
		}
	}
	first, second := secret.New(), secret.New()
	roll(true, first)
	c.logs.TakeAll() // each broker that still had none has turned down an offer of TLS
	roll(false, first)
	roll(false, first, second)
	roll(false, second, first)
	roll(false, second)
	require.Len(t, c.consume("orders", written), written)
	require.NotContains(t, c.logged(), "do not share a secret")

	// Even a long-standing member is refused if it has the old secret, or none.
	for _, file := range []string{writeFile(t, first), ""} {
		c.stop(3)
		c.logs.TakeAll()
		c.settings[3]["cluster.secret.file"] = file
		c.launch(3)
		c.awaitLog("a seed or peer refuses this node.*do not share a secret")
		require.Len(t, call[*kmsg.MetadataResponse](c.dial(1), metadataRequest(12)).Brokers, 2)
	}
}

func TestAnEmptyNodeWithAnotherSecretNeitherJoinsNorFounds(t *testing.T) {
	t.Parallel()
	c := prepareCluster(t, 3, "cluster.secret.file="+writeFile(t, secret.New()))
	c.settings[2]["cluster.secret.file"] = writeFile(t, secret.New())
	for id := range c.settings {
		c.launch(id)
	}
	c.awaitLog("waiting to found or join a cluster.*do not share a secret.*the other has a different one")
	c.awaitLog("refused a caller on the cluster port")
	require.NotContains(t, c.logged(), "founding a cluster")
}
