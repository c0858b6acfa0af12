package api

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

func TestAResponseThatCannotBeEncodedClosesItsConnection(t *testing.T) {
	handle := forCaller(func(context.Context, *caller, *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
		return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: strings.Repeat("x", 40_000)}}}
	})
	c, reply := startSoleBroker(t).connect(), zerocopy.New()
	defer reply.Release()
	c.request.key = kmsg.ListGroups
	require.ErrorContains(t, handle(t.Context(), c, &kmsg.ListGroupsRequest{Version: 5}, reply), "ListGroups has a string of more than 32767 bytes")
}
