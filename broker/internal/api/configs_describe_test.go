package api

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

func TestADescribedTopicConfigIsInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startSoleBroker(t)
		h := &configHandler{self: 1, image: b.Image, settings: b.settings, replicas: b.replicas}
		delta := b.commit(metadata.Record{Config: &metadata.Config{
			Resource: metadata.Resource{Kind: metadata.TopicResource, Name: "orders"}, Values: map[string]string{"max.message.bytes": "5000"},
		}})
		defer time.AfterFunc(time.Second, func() { b.replicas.Apply(b.Image(), delta) }).Stop()

		response := h.describeConfigs(t.Context(), &b.connect().caller, &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders", ConfigNames: []string{"max.message.bytes"},
			}},
		})
		require.Equal(t, "5000", *response.Resources[0].Configs[0].Value)
		require.EqualValues(t, 5000, b.leader(t).Settings().MaxMessageBytes)
	})
}
