package auditlog

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/audit"
)

func TestOneIPv6NetworkCannotHideTheRefusalsOfOthers(t *testing.T) {
	var counter refusalCounter
	refuse := func(from netip.Addr) []audit.Event {
		actor := audit.Actor{User: "unknown", Address: netip.AddrPortFrom(from, 1).String(), Action: audit.Login}
		return counter.add(audit.Event{Actor: actor, Outcome: audit.Failed}, time.Unix(1, 0))
	}
	address, recorded := netip.MustParseAddr("2001:db8::1"), 0
	for range 2 * maxDistinct {
		address, recorded = address.Next(), recorded+len(refuse(address))
	}
	require.Equal(t, maxDistinctPerSource+1, recorded, "each address has its own event, up to the network's share")

	events := refuse(netip.MustParseAddr("2001:db8:0:1::1"))
	require.Len(t, events, 1)
	require.Equal(t, audit.Login, events[0].Action)
}
