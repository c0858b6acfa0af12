package httpapi

import (
	"encoding/json"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
	"github.com/ikada-io/ikada/internal/units"
)

// rate is a throttle in a request. It is a number of bytes per second, as in results, or a text with a unit.
type rate string

// Schema implements huma.SchemaProvider. It allows any number, so that parse can say what is wrong with one.
func (rate) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}}}
}

// UnmarshalJSON keeps a number's digits as they are.
func (r *rate) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*r = rate(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(r))
}

// parse returns the bytes per second, or 0 for no limit.
func (r rate) parse() (int64, error) {
	bytes, err := units.ParseRate(string(r))
	if err != nil {
		return 0, operations.Invalid("the throttle cannot be %.100q: %s", string(r), err)
	}
	return bytes, nil
}

// orDefault is parse for a reassignment's throttle that may be left out.
func (r rate) orDefault() (int64, error) {
	if strings.TrimSpace(string(r)) == "" {
		return cluster.DefaultThrottle, nil
	}
	return r.parse()
}

// Throttled is the part of a request that limits copying. It is exported so that huma sees it when it is embedded.
type Throttled struct {
	Throttle rate `json:"throttle,omitempty" doc:"The bytes per second at which each broker may send, and receive, the copies: a number, or a text such as 200 MiB. 0 and none are no limit. Without it, it is 50 MiB."`
}
