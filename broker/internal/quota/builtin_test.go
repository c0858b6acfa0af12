package quota

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

var here, there = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func TestRequestTimeIsThrottledByAtMostAWindowAndSoonForgotten(t *testing.T) {
	manager := NewManager(10*time.Second, time.Second)
	limit := Find(imageOf(metadata.Quota{Entity: metadata.QuotaEntity{User: each}, Request: 2.5}), Request, "ann", "app")
	require.Zero(t, manager.Record(limit, int(250*time.Millisecond), start))
	require.Equal(t, 400*time.Millisecond, manager.Record(limit, int(10*time.Millisecond), start))
	require.Equal(t, time.Second, manager.Record(limit, int(time.Hour), start))
	require.Zero(t, manager.Record(limit, 1, start.Add(10*time.Second)))
}

func TestAdmitLetsOneExcessInAndARefundUndoesExactlyThat(t *testing.T) {
	manager := NewManager(10*time.Second, time.Second)
	limit := Find(imageOf(metadata.Quota{Entity: metadata.QuotaEntity{User: each}, Mutation: 0.5}), Mutation, "ann", "app")
	admit := func(amount int, after time.Duration) string {
		return fmt.Sprint(manager.Admit(limit, amount, 0, start.Add(after)))
	}
	require.Equal(t, "0s true", admit(4, 0))
	require.Equal(t, "0s true", admit(1<<31, 0))
	manager.Record(limit, -1<<31, start)
	require.Equal(t, "0s true", admit(4, 0))
	require.Equal(t, "6s false", admit(1, 0))
	require.Equal(t, "1ms false", admit(1, 6*time.Second-1))
	require.Equal(t, "0s true", admit(1, 6*time.Second))
}

func TestAnAddressHasItsOwnQuotaOrElseTheDefault(t *testing.T) {
	own := metadata.Quota{Entity: metadata.QuotaEntity{Address: named("192.0.2.1")}, Connection: 1}
	image := imageOf(own, metadata.Quota{Entity: metadata.QuotaEntity{Address: each}, Connection: 2})
	require.EqualValues(t, 1, FindForAddress(image, here).Rate)
	require.EqualValues(t, 2, FindForAddress(image, there).Rate)
	require.NotEqual(t, FindForAddress(image, there), FindForAddress(image, there.Next()))
	require.Zero(t, FindForAddress(imageOf(own), there))
	require.Zero(t, Find(image, Produce, "ann", "app"))
}

func TestOnlyAClientThatNeverPausesIsInALoop(t *testing.T) {
	var d LoopDetector
	now := start
	ask := func(pause, throttle time.Duration) bool {
		now = now.Add(pause)
		looping := d.Begin(now)
		now = now.Add(throttle)
		d.End(now)
		return looping
	}
	for range 1000 {
		require.False(t, ask(lookupInterval, 0))
	}
	for range freeLookups - 1 {
		require.False(t, ask(0, 0))
	}
	for range 1000 {
		require.True(t, ask(time.Millisecond, time.Second), "being throttled is no pause")
	}
	require.False(t, ask(time.Second, 0))
}

func TestGuessesAreSlowedAndNobodyIsLockedOut(t *testing.T) {
	g := NewLoginGuard()
	g.Trust(here, "ann")
	for i := range 31 {
		require.Zero(t, g.Record(here, fmt.Sprint("guess", i), false, start))
	}
	require.Equal(t, time.Second, g.Record(here, "bob", true, start), "a success is no quicker than a failure")
	require.Equal(t, time.Second, g.Record(here, "eve", false, start))
	require.Zero(t, g.Record(here, "ann", true, start))
	require.Zero(t, g.Record(there, "eve", false, start))

	require.Equal(t, 2*time.Second, g.Record(here, "ann", false, start))
	require.Equal(t, 3*time.Second, g.Record(here, "ann", true, start), "one failure ends the trust")
	for range 1000 {
		g.Record(here, "eve", false, start)
	}
	require.Zero(t, g.Record(here, "cat", true, start.Add(maxLoginBacklog)))
}

func TestTheAddressesOfOneIPv6NetworkGuessTogether(t *testing.T) {
	g, address := NewLoginGuard(), netip.MustParseAddr("2001:db8::1")
	for range 31 {
		g.Record(address, "ann", false, start)
		address = address.Next()
	}
	require.Positive(t, g.Record(address, "ann", false, start))
	require.Zero(t, g.Record(netip.MustParseAddr("2001:db8:0:1::1"), "ann", false, start))
}

func TestTrustIsBounded(t *testing.T) {
	g := NewLoginGuard()
	for i := range maxTrusted + 10 {
		g.Trust(here, fmt.Sprint(i))
	}
	require.Len(t, g.trusted, maxTrusted)
}
