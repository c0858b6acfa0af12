package cluster

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// addressMemory is how long an AddressCheck keeps the outcome of a connection.
const addressMemory = 30 * time.Second

// AddressCheck tries the advertised addresses from inside a broker. It is safe for concurrent use.
type AddressCheck struct {
	Dial func(ctx context.Context, address string) (net.Conn, error)

	mu    sync.Mutex
	tried map[string]attempt
}

type attempt struct {
	at  time.Time
	err error
}

// advertised is one listener of a live broker.
type advertised struct {
	admin.Listener
	broker int32
}

func (a advertised) isLoopback() bool {
	host, _, _ := net.SplitHostPort(a.Address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Run returns a problem for each address that is wrong for any client, and a warning for each that may be. A broker can
// tell no more, because clients may come through a published port or a load balancer that is out of its reach.
func (c *AddressCheck) Run(ctx context.Context, s admin.Status) (problems []Problem, warnings []string) {
	all := advertisedIn(s)
	owners, remoteListeners, remoteBrokers := map[string]int32{}, map[string]bool{}, map[int32]bool{}
	for _, a := range all {
		if other, taken := owners[a.Address]; taken && other != a.broker {
			problems = append(problems, Problem{
				What:   fmt.Sprintf("brokers %d and %d both advertise %s, so clients reach only one of them", other, a.broker, a.Address),
				Advice: "give each broker an address of its own in advertised.listeners",
			})
		}
		if owners[a.Address] = a.broker; !a.isLoopback() {
			remoteListeners[a.Name], remoteBrokers[a.broker] = true, true
		}
	}
	doubts := operations.SideBySide(all, func(a advertised) string {
		switch {
		case a.isLoopback() && remoteListeners[a.Name]:
			return "which only its own machine reaches, unlike the other brokers' addresses on the listener " + a.Name
		case a.isLoopback() && remoteBrokers[a.broker]: // It is for the host of a container, whose loopback is another.
			return ""
		}
		if err := c.try(ctx, a.Address); err != nil {
			return fmt.Sprintf("to which broker %d cannot connect (%v)", s.AnsweredBy, err)
		}
		return ""
	})
	for i, doubt := range doubts {
		if doubt != "" {
			warnings = append(warnings, fmt.Sprintf("broker %d advertises %s, %s; correct its advertised.listeners, unless 'ikada cluster health' "+
				"passes where your clients are", all[i].broker, all[i].Address, doubt))
		}
	}
	return problems, warnings
}

func advertisedIn(s admin.Status) (all []advertised) {
	for _, b := range s.Brokers {
		for _, l := range slices.Concat([]admin.Listener{{Name: s.Listener, Address: b.Address}}, b.OtherListeners) {
			if b.State == live && l.Address != "" {
				all = append(all, advertised{l, b.ID})
			}
		}
	}
	return all
}

// try spares a page that refreshes a new connection, or a new wait, each time. It repeats an attempt that has failed at
// once, since a broker that has just started may be about to listen.
func (c *AddressCheck) try(request context.Context, address string) error {
	c.mu.Lock()
	last, known := c.tried[address]
	c.mu.Unlock()
	if known && time.Since(last.at) < addressMemory {
		return last.err
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(request, AnswerTimeout)
	defer cancel()
	conn, err := c.Dial(ctx, address)
	if err == nil {
		_ = conn.Close()
	} else if request.Err() != nil || time.Since(began) < AnswerTimeout {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tried == nil {
		c.tried = map[string]attempt{}
	}
	maps.DeleteFunc(c.tried, func(_ string, a attempt) bool { return time.Since(a.at) >= addressMemory })
	c.tried[address] = attempt{time.Now(), err}
	return err
}
