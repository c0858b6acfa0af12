package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
)

// advertising takes each broker's addresses, with commas between those of its listeners.
func advertising(brokers ...string) admin.Status {
	s := admin.Status{AnsweredBy: 1}
	for i, addresses := range brokers {
		b := admin.Broker{ID: int32(i + 1), State: live}
		for j, address := range strings.Split(addresses, ",") {
			b.OtherListeners = append(b.OtherListeners, admin.Listener{Name: fmt.Sprint("L", j), Address: address})
		}
		s.Brokers = append(s.Brokers, b)
	}
	return s
}

// dialByPort accepts port 1, refuses port 2, and is silent on any other.
func dialByPort(ctx context.Context, address string) (net.Conn, error) {
	switch _, port, _ := net.SplitHostPort(address); port {
	case "1":
		conn, _ := net.Pipe()
		return conn, nil
	case "2":
		return nil, errors.New("refused")
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestWrongAdvertisedAddressesAreNamed(t *testing.T) {
	for addresses, want := range map[string]string{
		"a:1 b:1":                         `^\[\] \[\]$`,
		"a:1,localhost:2 b:1,127.0.0.1:2": `^\[\] \[\]$`,
		"a:1 b:2":                         `^\[\] \[broker 2 advertises b:2, to which broker 1 cannot connect \(refused\)`,
		"localhost:2":                     `^\[\] \[broker 1 advertises localhost:2, to which`,
		"a:1 localhost:1":                 `^\[\] \[broker 2 advertises localhost:1, which only its own machine reaches`,
		"a:1 a:1":                         `^\[\{brokers 1 and 2 both advertise a:1.* \[\]$`,
	} {
		problems, warnings := (&AddressCheck{Dial: dialByPort}).Run(t.Context(), advertising(strings.Fields(addresses)...))
		assert.Regexp(t, want, fmt.Sprint(problems, warnings), addresses)
	}
}

func TestASilentAddressIsWaitedForOnlyNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := &AddressCheck{Dial: dialByPort}
		wait := func() time.Duration {
			began := time.Now()
			_, warnings := check.Run(t.Context(), advertising("a:3", "b:3"))
			require.Len(t, warnings, 2)
			return time.Since(began)
		}
		require.Equal(t, AnswerTimeout, wait())
		require.Zero(t, wait())
		time.Sleep(addressMemory)
		require.Equal(t, AnswerTimeout, wait())
	})
}
