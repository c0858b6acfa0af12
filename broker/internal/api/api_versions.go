package api

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var softwareLabel = regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]*[[:alnum:]])?$`)

func (s *session) apiVersions(_ context.Context, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if request.Version >= 3 && (!softwareLabel.MatchString(request.ClientSoftwareName) || !softwareLabel.MatchString(request.ClientSoftwareVersion)) {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	for _, key := range slices.Sorted(maps.Keys(routes)) {
		response.ApiKeys = append(response.ApiKeys,
			kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: routes[key].min, MaxVersion: routes[key].max})
	}
	return response
}
