package api

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
)

// softwareLabel is the form that a client's software name and version must have (KIP-511).
var softwareLabel = regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]*[[:alnum:]])?$`)

// levelFeature is the feature under which the cluster level is reported.
const levelFeature = "ikada.level"

// features are the Kafka features (KIP-584), each with its one version and the cluster level from which it
// is on. Clients choose their group and transaction protocols by them.
var features = []struct {
	name      string
	version   int16
	fromLevel int32
}{
	{"group.version", 1, version.MinLevel},
	{"share.version", 2, version.LevelShareGroups}, // Version 2 adds dead-letter topics (KIP-1191).
	{"streams.version", 1, version.LevelStreamsGroups},
	{"transaction.version", 2, version.MinLevel},
}

// checkAPIVersions refuses a malformed request. From version 5 a client may say which broker it means to
// reach, and is sent back to its bootstrap servers if the address has led it to another (KIP-1242).
func (h *metadataHandler) checkAPIVersions(c *caller, request *kmsg.ApiVersionsRequest) *kerr.Error {
	switch {
	case request.Version >= 3 && (!softwareLabel.MatchString(request.ClientSoftwareName) || !softwareLabel.MatchString(request.ClientSoftwareVersion)):
		return kerr.InvalidRequest
	case request.Version < 5 || request.ClusterID == nil && request.NodeID == -1:
		return nil
	case request.ClusterID == nil || request.NodeID == -1:
		return kerr.InvalidRequest
	case *request.ClusterID != h.image().Cluster().ID || request.NodeID != h.self:
		c.warn("a client meant to reach another broker; check advertised.listeners and any proxy",
			zap.String("expected_cluster", clip(*request.ClusterID)), zap.Int32("expected_broker", request.NodeID))
		return kerr.RebootstrapRequired
	}
	return nil
}

// apiVersions lists the APIs and features. Only the ikada command is told of the private admin API.
func (h *metadataHandler) apiVersions(_ context.Context, c *caller, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if err := h.checkAPIVersions(c, request); err != nil {
		response.ErrorCode = err.Code
		return response
	}
	level := int16(h.image().Cluster().Level)
	response.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{
		{Name: levelFeature, MinVersion: int16(version.MinLevel), MaxVersion: int16(version.MaxLevel)},
	}
	response.FinalizedFeaturesEpoch = int64(level)
	response.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: levelFeature, MinVersionLevel: level, MaxVersionLevel: level}}
	for _, f := range features {
		response.SupportedFeatures = append(response.SupportedFeatures,
			kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MinVersion: f.version, MaxVersion: f.version})
		if int32(level) >= f.fromLevel {
			response.FinalizedFeatures = append(response.FinalizedFeatures,
				kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.version, MaxVersionLevel: f.version})
		}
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
