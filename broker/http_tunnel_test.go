package broker

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

func TestATunnelServesProduceOnlyFromItsLevelAndWithAllAcks(t *testing.T) {
	const tooEarly, wrongKind = "only from cluster level 3", "only with acks=all and outside transactions"
	plain := &kmsg.ProduceRequest{Version: 9, Acks: -1}
	for level, refusals := range map[int32]map[*kmsg.ProduceRequest]string{
		version.LevelHTTPChanges - 1: {plain: tooEarly},
		version.LevelHTTPChanges: {
			plain: "", {Version: 9, Acks: 0}: wrongKind, {Version: 9, Acks: 1}: wrongKind, {Version: 9, Acks: -1, TransactionID: new("a")}: wrongKind,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			handlers := startHTTPCluster(t, level, false).servers[1].joined.Load().handlers
			handler, err := handlers.OpenTunnel(tunnel.Principal{Principal: auth.Anonymous, Address: "127.0.0.9:1"})
			require.NoError(t, err)
			defer handler.Close()
			for request, refusal := range refusals {
				reply := zerocopy.New()
				if err := handler.Handle(t.Context(), &wire.Request{Body: request}, reply); refusal == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, refusal)
				}
				require.Equal(t, refusal == "", reply.Len() > 0)
				reply.Release()
			}
		})
	}
}

func TestAMoveToTheSameBrokerTwiceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, false)
		require.NoError(t, c.servers[1].createTopic(t.Context(), "orders", nil))
		answer := askHTTP(t, c.network.Host("127.0.0.9:1"), "POST http://127.0.0.1:9094/api/v1/reassignments", "",
			`{"moves": [{"topic": "orders", "partition": 0, "to": [2, 2]}]}`)
		require.Equal(t, http.StatusBadRequest, answer.status, answer.body)
		require.Contains(t, answer.body, "broker 2 twice")
	})
}
