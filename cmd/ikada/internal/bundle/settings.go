package bundle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
)

// resourcesPerRequest keeps a response small, since it has every setting of each resource.
const resourcesPerRequest = 1000

type setting struct {
	Value *string `json:"value"`
	// Hidden means that the value is a secret, or may be one.
	Hidden bool   `json:"hidden,omitempty"`
	Source string `json:"source"`
}

// describeSettings returns the settings of each resource that it can get, and the first error.
func describeSettings(ctx context.Context, s source, kind kmsg.ConfigResourceType, names []string, withDefaults bool) (map[string]map[string]setting, error) {
	described := map[string]map[string]setting{}
	var refusal error
	for some := range slices.Chunk(names, resourcesPerRequest) {
		request := kmsg.NewPtrDescribeConfigsRequest()
		for _, name := range some {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
		}
		response, err := request.RequestWith(ctx, s.Broker(int(s.broker)))
		if err != nil {
			return described, err
		}
		for _, resource := range response.Resources {
			if err := operations.ResponseError(resource.ErrorCode, resource.ErrorMessage); err != nil {
				refusal = cmp.Or(refusal, fmt.Errorf("%s %s: %w", strings.ToLower(kind.String()), resource.ResourceName, err))
				continue
			}
			described[resource.ResourceName] = map[string]setting{}
			for _, c := range resource.Configs {
				if withDefaults || c.Source != kmsg.ConfigSourceDefaultConfig {
					described[resource.ResourceName][c.Name] = shown(c)
				}
			}
		}
	}
	return described, refusal
}

// shown does not rely on the broker alone to hide a secret, since it may be of another release, or Kafka's.
func shown(c kmsg.DescribeConfigsResponseResourceConfig) setting {
	source := strings.ToLower(c.Source.String())
	if c.IsSensitive || c.Value != nil && config.MayBeSecret(c.Name, *c.Value) {
		return setting{Hidden: true, Source: source}
	}
	return setting{Value: c.Value, Source: source}
}
