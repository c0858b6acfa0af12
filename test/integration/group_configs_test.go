package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// setConfigs sets the settings of one resource, given as key=value, and returns the error code.
func (c *rawConn) setConfigs(kind kmsg.ConfigResourceType, name string, settings ...string) int16 {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return call[*kmsg.IncrementalAlterConfigsResponse](c, request).Resources[0].ErrorCode
}

// configs returns the described values of one resource that are not null, and the error code.
func (c *rawConn) configs(kind kmsg.ConfigResourceType, name string) (map[string]string, int16) {
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	resource, values := call[*kmsg.DescribeConfigsResponse](c, request).Resources[0], map[string]string{}
	for _, config := range resource.Configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	return values, resource.ErrorCode
}

func TestTheSettingsOfAGroupTakeItsOwnRightsAndOutlastARestart(t *testing.T) {
	t.Parallel()
	const group, key = kmsg.ConfigResourceTypeGroupConfig, "consumer.session.timeout.ms"
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice")
	c.allow("alice", onGroup(read, "jobs"), onTopic(alterConfigs, "jobs"), onCluster(alterConfigs))
	conn := c.dial(1).as("alice")
	_, code := conn.configs(group, "jobs")
	requireCode(t, kerr.GroupAuthorizationFailed, code)
	c.allow("alice", onGroup(describeConfigs, "jobs"))
	values, _ := conn.configs(group, "jobs")
	require.Equal(t, "45000", values[key])
	requireCode(t, kerr.GroupAuthorizationFailed, conn.setConfigs(group, "jobs", key+"=50000"))
	c.allow("alice", onGroup(alterConfigs, "jobs"))
	require.Zero(t, conn.setConfigs(group, "jobs", key+"=50000"))

	c.stop(1)
	c.start(1)
	conn = c.dial(1).as("alice")
	values, _ = conn.configs(group, "jobs")
	require.Equal(t, "50000", values[key])
	require.Equal(t, []kmsg.ListConfigResourcesResponseConfigResource{{Name: "jobs", Type: int8(group)}},
		call[*kmsg.ListConfigResourcesResponse](conn, &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(group)}}).ConfigResources)
}
