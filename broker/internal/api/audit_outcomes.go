package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
)

// recordResponse completes the record of a request.
func (c *caller) recordResponse(request kmsg.Request, response kmsg.Response) {
	if isChange := auditedAPIs[c.request.key] == changesState && !validatesOnly(request); isChange || len(c.request.begun) > 0 {
		c.recordResults(resultsOf(request, response), isChange)
	}
}

// recordResults gives the begun events their outcomes. With all set, it records the other errors as failed changes.
func (c *caller) recordResults(results results, all bool) {
	begun := c.request.begun
	c.request.begun = nil
	tallies := map[audit.Resource]*tally{}
	for _, event := range begun {
		tallies[event.Resource] = new(tally)
	}
	var whole tally
	for resource, code := range results {
		var own *tally
		if len(begun) > 0 {
			own = tallies[audit.Event{Resource: resource}.Normalized()[0].Resource]
		}
		switch {
		case own != nil:
			own.add(code)
		case len(begun) > 0 && resource.Type == audit.Cluster:
			whole.add(code)
		case all:
			c.recordFailure(resource, code)
		}
	}
	for i := range begun {
		begun[i].Outcome, begun[i].Error = cmp.Or(*tallies[begun[i].Resource], whole).outcome()
	}
	if len(begun) > 0 {
		c.access.audit.Finish(c.request.begunKind, begun)
	}
}

// tally sums up the results for one resource.
type tally struct {
	anySucceeded, anyInDoubt bool
	firstError               int16
}

// inDoubt are the errors after which a write that has begun may still take effect.
var inDoubt = []int16{
	kerr.RequestTimedOut.Code, kerr.NotController.Code, kerr.NotLeaderForPartition.Code, kerr.NotCoordinator.Code,
	kerr.CoordinatorNotAvailable.Code, kerr.NotEnoughReplicasAfterAppend.Code, kerr.UnknownServerError.Code,
}

func (t *tally) add(code int16) {
	t.anySucceeded, t.anyInDoubt = t.anySucceeded || code == 0, t.anyInDoubt || slices.Contains(inDoubt, code)
	t.firstError = cmp.Or(t.firstError, code)
}

func (t tally) outcome() (outcome, cause string) {
	switch {
	case t.firstError == 0:
		return audit.Succeeded, ""
	case t.anySucceeded:
		outcome = audit.Partial
	case t.anyInDoubt:
		outcome = audit.Unknown
	default:
		outcome = audit.Failed
	}
	return outcome, kerr.TypedErrorForCode(t.firstError).Message
}
