package decide

import (
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Once runs the decision of an admin request and returns its encoded answer, unless an earlier attempt at
// the same request has taken effect. It then returns that attempt's answer and writes nothing. A request
// of 0 has no ID, and is decided each time.
//
// The answer is stored only if the decision writes records. Otherwise there is nothing that a second
// attempt could do twice, or mistake for the work of somebody else.
func Once(d *Draft, request uint64, decision func(*Draft) ([]byte, error)) ([]byte, error) {
	if earlier := d.image.AdminResult(request); earlier != nil {
		return earlier.Body, nil
	}
	before := len(d.records)
	answer, err := decision(d)
	if err == nil && request != 0 && len(d.records) > before && d.image.Cluster().Level >= version.LevelAdminResults {
		d.write(metadata.Record{AdminResult: &metadata.AdminResult{Request: request, Body: answer}})
	}
	return answer, err
}
