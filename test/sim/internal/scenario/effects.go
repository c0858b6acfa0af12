//go:build sim

package scenario

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// resendAfter is the least time after which the operator's client sends a request again.
const resendAfter = 2 * time.Second

// An effect is what the last request for one setting, topic or assignment has done.
type effect struct {
	what  string
	holds func(*metadata.Image) bool
	// underWay means that the request has no answer yet. inDoubt means that some request has overlapped another, or may
	// still take effect, so that it is not known which came last.
	underWay, inDoubt bool
}

// tryChange is try for a request whose effect must show once it is acknowledged, and still at the end of the run.
func (n *nemesis) tryChange(subject string, holds func(*metadata.Image) bool, what string, request func(context.Context) error) {
	e := n.effects[subject]
	if e == nil {
		e = &effect{}
		n.effects[subject] = e
	}
	*e = effect{what: what, holds: holds, underWay: true, inDoubt: e.inDoubt || e.underWay}
	n.strike("%s", what)
	began := time.Now()
	err := n.Operator.Try(what, request)
	e.underWay, e.inDoubt = false, e.inDoubt || err != nil || time.Since(began) >= resendAfter
	n.checkEffect(e)
}

func (n *nemesis) checkEffect(e *effect) {
	if !e.inDoubt {
		n.Count("effects of admin requests checked")
		n.Require(e.holds(n.Image()), "an acknowledged admin request has no effect", "%s", e.what)
	}
}

func (n *nemesis) checkEffects() {
	for _, subject := range slices.Sorted(maps.Keys(n.effects)) {
		n.checkEffect(n.effects[subject])
	}
}
