package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Once runs the decision of an admin request and returns its encoded answer, unless an earlier attempt at
// the same request has taken effect. It then returns that attempt's answer and writes nothing. A request
// of 0 has no ID, and is decided each time.
//
// The answer is stored only if the decision writes records. Otherwise there is nothing that a second
// attempt could do twice, or mistake for the work of somebody else. If the answer is too large to
// store, a second attempt gets an error which says that the request took effect.
func Once(d *Draft, request uint64, decision func(*Draft) ([]byte, error)) ([]byte, error) {
	if earlier := d.image.AdminResult(request); earlier != nil {
		if answer, kept := earlier.Answer(); kept {
			return answer, nil
		}
		return nil, kafkaerr.New(kerr.UnknownServerError,
			"the request took effect, but its answer was lost and was too large to keep; check which of its items succeeded")
	}
	before := len(d.records)
	answer, err := decision(d)
	if err == nil && request != 0 && len(d.records) > before && d.image.Cluster().Level >= version.LevelAdminResults {
		d.write(metadata.Record{AdminResult: metadata.NewAdminResult(request, answer)})
	}
	return answer, err
}
