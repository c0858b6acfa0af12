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

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/notify"
)

// SilenceCauses explains an address that is Silent.
const SilenceCauses = "it is frozen or overloaded, or its packets are dropped on the way"

// AwaitAnswer returns once something answers at a broker's address, or else why nothing has. The
// patience counts from when the address was first asked, which may be before the call.
func (c *Client) AwaitAnswer(ctx context.Context, address string, patience time.Duration) error {
	return c.dialer.await(ctx, address, patience)
}

// AwaitFencing waits, for a part of the timeout, until no broker that the cluster lists is
// silent. The Kafka client keeps asking the coordinator or controller that it has first been given,
// so a request sent before a frozen broker is fenced would never reach the one that takes over.
func (c *Client) AwaitFencing(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(c.Timeout/3, probeTimeout))
	defer cancel()
	silent := func(broker kmsg.MetadataResponseBroker) bool {
		return Silent(c.dialer.await(ctx, AddressOf(broker), probeWait))
	}
	for {
		response, err := BrokersRequest().RequestWith(ctx, c)
		if err != nil || !slices.ContainsFunc(response.Brokers, silent) || !notify.Sleep(ctx, retryPause, nil) {
			return
		}
	}
}

// BrokersRequest asks for the brokers and for no topic.
func BrokersRequest() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
}

// AddressOf returns the HOST:PORT that a broker advertises.
func AddressOf(broker kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

// Unreachable names each advertised address whose last dial failed, or is nil.
func (c *Client) Unreachable() error {
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	var errs []error
	for _, address := range slices.Sorted(maps.Keys(c.dialer.failed)) {
		broker, advertised := c.advertised[address]
		if advertised && Silent(c.dialer.failed[address]) {
			errs = append(errs, fmt.Errorf("broker %d does not answer at %s; %s", broker, address, SilenceCauses))
		} else if advertised {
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

// reach checks that some seed answers, so that a command fails at once and not at its timeout. It asks
// the seeds in order, and retries those that are silent until wait has passed.
func (c *Client) reach(ctx context.Context, seeds []string, wait time.Duration) error {
	errs := slices.Repeat([]error{errSilent}, len(seeds))
	for began := time.Now(); ; {
		for i, seed := range c.SeedBrokers() {
			if !Silent(errs[i]) {
				continue
			}
			// One that answers the probe and then stalls must leave time for the rest.
			share, cancel := context.WithTimeout(ctx, c.Timeout/time.Duration(len(seeds)))
			response, err := BrokersRequest().RequestWith(share, seed)
			cancel()
			if err == nil {
				if err := c.identify(seeds[i], response); err != nil {
					return err
				}
				return c.reachAdvertised(ctx, seeds[i], response.Brokers, wait)
			}
			errs[i] = err
		}
		if !slices.ContainsFunc(errs, Silent) || time.Since(began) > wait || !notify.Sleep(ctx, retryPause, nil) {
			break
		}
	}
	for i, err := range errs {
		errs[i] = c.explainSeed(seeds[i], err)
	}
	return errors.Join(errs...)
}

func (c *Client) explainSeed(seed string, err error) error {
	failure, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	noToken, _ := errors.AsType[*clientauth.TokenError](err)
	switch {
	case noToken != nil:
		return noToken
	case Silent(err):
		return unreachableError{fmt.Errorf("the bootstrap server %s does not answer; %s; "+
			"or that is its HTTP port, and not the one for Kafka clients; name other brokers too with -b", seed, SilenceCauses)}
	case failure != nil && failure.Op == "dial":
		return unreachableError{fmt.Errorf("cannot reach the bootstrap server %s (%w); start a broker there, or name another with -b", seed, failure.Err)}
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
	causes, err = append(causes, limitCause), rewordClosed(err, "it closes the connection at once")
	return unreachableError{fmt.Errorf("the bootstrap server %s does not answer as a Kafka broker (%w); %s", seed, err, strings.Join(causes, ", or "))}
}

func (c *Client) reachAdvertised(ctx context.Context, seed string, brokers []kmsg.MetadataResponseBroker, wait time.Duration) error {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var dials sync.WaitGroup
	c.advertised = map[string]int32{}
	for _, broker := range brokers {
		address := AddressOf(broker)
		c.advertised[address] = broker.NodeID
		dials.Go(func() {
			if c.dialer.await(ctx, address, wait) == nil {
				found()
			}
		})
	}
	dials.Wait()
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return errors.Join(unreachableError{fmt.Errorf("the bootstrap server %s answers, but none of the %d brokers that it lists does", seed, len(brokers))}, c.Unreachable())
}

type unreachableError struct{ error }

// IsUnreachable reports whether an error means that the cluster is down or starting, rather than that
// the flags are wrong or the request was refused.
func IsUnreachable(err error) bool {
	_, silent := errors.AsType[unreachableError](err)
	return silent || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ECONNREFUSED)
}
