package httpapi

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// scriptedReplies answers admin requests with its bodies in turn, and then times out.
type scriptedReplies []string

func (r *scriptedReplies) Request(context.Context, kmsg.Request) (kmsg.Response, error) {
	if len(*r) == 0 {
		return &admin.Response{ErrorCode: kerr.RequestTimedOut.Code}, nil
	}
	body := (*r)[0]
	*r = (*r)[1:]
	return &admin.Response{Body: []byte(body)}, nil
}

func TestAFailoverThatHasHappenedReportsItsLosses(t *testing.T) {
	const before = `{"links": [{"mirrors": [{"topic": "orders", "state": "waiting", "lag": {"records": 7}}]}]}`
	failOver := func(replies ...string) ([]string, error) {
		c := &operations.Cluster{Ikada: admin.NewClient(nil).Through(new(scriptedReplies(replies))), Timeout: time.Minute}
		stopped, err := stopLink(t.Context(), c, admin.StopRequest{Name: "standby", Failover: true})
		return append(stopped.Losses, stopped.Warnings...), err
	}
	_, err := failOver(before)
	require.ErrorIs(t, err, kerr.RequestTimedOut)
	said, err := failOver(before, `{"topics": ["orders"]}`)
	require.NoError(t, err)
	require.Regexp(t, "lacks at least 7 record.*not known where they have stopped", said)
}
