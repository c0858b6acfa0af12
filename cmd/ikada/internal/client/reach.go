package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const dialTimeout = 5 * time.Second

// dialer remembers the addresses whose last dial failed, since the Kafka client retries in silence.
type dialer struct {
	tls    *tls.Config // nil for none
	mu     sync.Mutex
	failed map[string]error
}

func newDialer(config *tls.Config) *dialer { return &dialer{tls: config, failed: map[string]error{}} }

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if d.tls != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: d.tls}).DialContext
	}
	conn, err := dial(ctx, network, address)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		delete(d.failed, address)
	} else if !errors.Is(err, context.Canceled) {
		d.failed[address] = err
	}
	return conn, err
}

// Unreachable names each advertised address whose last dial failed, or is nil.
func (c *Client) Unreachable() error {
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	var errs []error
	for _, address := range slices.Sorted(maps.Keys(c.dialer.failed)) {
		if broker, advertised := c.advertised[address]; advertised {
			errs = append(errs, fmt.Errorf("broker %d advertises %s, which cannot be reached from here (%w); "+
				"it is down, or its advertised.listeners is wrong", broker, address, dialCause(c.dialer.failed[address])))
		}
	}
	return errors.Join(errs...)
}

func dialCause(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}

// reach fails at once, rather than at the timeout, if no request could get through.
func (c *Client) reach(ctx context.Context, seeds []string) error {
	var errs []error
	for i, seed := range c.SeedBrokers() {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		share, cancel := context.WithTimeout(ctx, c.Timeout/time.Duration(len(seeds))) // a silent one must leave time for the rest
		response, err := request.RequestWith(share, seed)
		cancel()
		if err == nil {
			return c.reachAdvertised(ctx, seeds[i], response.Brokers)
		}
		errs = append(errs, c.explainSeed(seeds[i], err))
	}
	return errors.Join(errs...)
}

func (c *Client) explainSeed(seed string, err error) error {
	failure, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case failure != nil && failure.Op == "dial":
		return unanswered{fmt.Errorf("cannot reach the bootstrap server %s (%w); start a broker there, or name another with -b", seed, failure.Err)}
	case untrusted:
		return fmt.Errorf("the certificate of %s is not accepted (%w); it must be for that name, and signed by an authority in --tls-ca", seed, err)
	case failure != nil && failure.Op == "remote error":
		return fmt.Errorf("%s refuses the TLS connection (%w); it may want a certificate that it trusts, in --tls-cert", seed, failure.Err)
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("%s takes no logins, so leave out --user (%w)", seed, kerr.IllegalSaslState)
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("cannot log in to %s: %w", seed, err)
	}
	causes := []string{"it is still starting", "that is not its port for clients", "it does not use TLS"}
	if c.dialer.tls == nil {
		causes[2] = "it needs --tls or --tls-ca"
	}
	if !c.logsIn {
		causes = append(causes, "it needs --user")
	}
	return unanswered{fmt.Errorf("the bootstrap server %s does not answer as a Kafka broker (%w); %s", seed, err, strings.Join(causes, ", or "))}
}

func (c *Client) reachAdvertised(ctx context.Context, seed string, brokers []kmsg.MetadataResponseBroker) error {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var dials sync.WaitGroup
	c.advertised = map[string]int32{}
	for _, broker := range brokers {
		address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		c.advertised[address] = broker.NodeID
		dials.Go(func() {
			if conn, err := c.dialer.dial(ctx, "tcp", address); err == nil {
				found()
				_ = conn.Close()
			}
		})
	}
	dials.Wait()
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return errors.Join(unanswered{fmt.Errorf("the bootstrap server %s answers, but none of the %d brokers that it lists does", seed, len(brokers))}, c.Unreachable())
}

type unanswered struct{ error }

// Unanswered tells a cluster that is down or starting from a mistake in the flags, or a refusal.
func Unanswered(err error) bool {
	_, silent := errors.AsType[unanswered](err)
	return silent || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ECONNREFUSED)
}
