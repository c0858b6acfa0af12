package api

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
)

// softwareLabel is the form that a client's software name and version must have (KIP-511).
var softwareLabel = regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]*[[:alnum:]])?$`)

// levelFeature is the feature under which the cluster level is reported.
const levelFeature = "ikada.level"

// features are the Kafka features (KIP-584) that are on in every cluster. Clients choose their group and
// transaction protocols by them.
var features = []kmsg.ApiVersionsResponseSupportedFeature{
	{Name: "group.version", MinVersion: 1, MaxVersion: 1},
	{Name: "transaction.version", MinVersion: 2, MaxVersion: 2},
}

// apiVersions lists the APIs and features. Only the ikada command is told of the private admin API.
func (h *metadataHandler) apiVersions(_ context.Context, _ *caller, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if request.Version >= 3 && (!softwareLabel.MatchString(request.ClientSoftwareName) || !softwareLabel.MatchString(request.ClientSoftwareVersion)) {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	level := int16(h.image().Cluster().Level)
	response.SupportedFeatures = append(slices.Clip(features),
		kmsg.ApiVersionsResponseSupportedFeature{Name: levelFeature, MinVersion: int16(version.MinLevel), MaxVersion: int16(version.MaxLevel)})
	response.FinalizedFeaturesEpoch = int64(level)
	response.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: levelFeature, MinVersionLevel: level, MaxVersionLevel: level}}
	for _, f := range features {
		response.FinalizedFeatures = append(response.FinalizedFeatures,
			kmsg.ApiVersionsResponseFinalizedFeature{Name: f.Name, MinVersionLevel: f.MaxVersion, MaxVersionLevel: f.MaxVersion})
	}
	for _, key := range slices.Sorted(maps.Keys(h.versions)) {
		if key == admin.Key && request.ClientSoftwareName != admin.SoftwareName {
			continue
		}
		response.ApiKeys = append(response.ApiKeys,
			kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: h.versions[key].Min, MaxVersion: h.versions[key].Max})
	}
	return response
}
