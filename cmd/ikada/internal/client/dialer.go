package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// probeTimeout bounds one probe of an address.
	probeTimeout = 10 * time.Second
	// probeWait is how long a dial waits for a probe. It can be short, because a broker that is
	// only slow is tried again, and is used as soon as it has answered.
	probeWait = 300 * time.Millisecond
	// probeValidity is how long an answer is taken as proof that the broker runs.
	probeValidity = time.Second
)

// dialer connects only to addresses that have just answered a request. The kernel accepts
// connections for a process that is frozen, and the Kafka client would wait ten seconds on each
// before it tried another broker. It also remembers the addresses whose last dial failed, since the
// Kafka client retries in silence.
type dialer struct {
	tls *tls.Config // nil for none

	life    context.Context
	end     context.CancelFunc
	probing sync.WaitGroup
	// silentDials counts the dials that have failed because the address was silent.
	silentDials atomic.Int64

	mu     sync.Mutex
	probes map[string]*probe // the latest of each address
	failed map[string]error
}

// probe is one ApiVersions request, on a connection of its own. err and ended are set before done is closed.
type probe struct {
	began, ended time.Time
	err          error
	done         chan struct{}
}

// noAnswerError is the cause of a failed dial to an address that has not answered its probe yet. It
// unwraps to a system call's timeout, which makes the Kafka client retry, on another broker if any
// will do.
type noAnswerError struct{}

func (noAnswerError) Error() string { return "it does not answer" }
func (noAnswerError) Timeout() bool { return true }
func (noAnswerError) Unwrap() error { return os.NewSyscallError("read", syscall.ETIMEDOUT) }

var errSilent error = &net.OpError{Op: "dial", Net: "tcp", Err: noAnswerError{}}

// Silent reports whether an address has neither answered nor refused, as when its process is frozen.
func Silent(err error) bool { return errors.Is(err, errSilent) }

func newDialer(config *tls.Config) *dialer {
	d := &dialer{tls: config, probes: map[string]*probe{}, failed: map[string]error{}}
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

// close ends the probes.
func (d *dialer) close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.probing.Wait()
}

func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if err := d.await(ctx, address, probeWait); err != nil {
		if Silent(err) {
			d.silentDials.Add(1)
		}
		return nil, err
	}
	conn, err := d.connect(ctx, address)
	d.note(address, err)
	return conn, err
}

// await waits until the address has answered its probe. It fails if the probe fails, or has been
// running for longer than patience.
func (d *dialer) await(ctx context.Context, address string, patience time.Duration) error {
	p := d.probe(address)
	ctx, cancel := context.WithDeadline(ctx, p.began.Add(patience))
	defer cancel()
	err := p.wait(ctx)
	d.note(address, err)
	return err
}

func (d *dialer) note(address string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		delete(d.failed, address)
	} else if !errors.Is(err, context.Canceled) {
		d.failed[address] = err
	}
}

func (p *probe) wait(ctx context.Context) error {
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	switch {
	case p.finished():
		return p.err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	}
	return errSilent
}

func (p *probe) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// probe returns the address's probe. It starts a new one, unless one is under way or has just
// succeeded.
func (d *dialer) probe(address string) *probe {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.probes[address]; p != nil && (!p.finished() || p.err == nil && time.Since(p.ended) < probeValidity) {
		return p
	}
	p := &probe{began: time.Now(), done: make(chan struct{})}
	if p.err = d.life.Err(); p.err != nil {
		close(p.done)
		return p
	}
	d.probes[address] = p
	d.probing.Go(func() {
		defer close(p.done)
		p.err = d.ask(address)
		p.ended = time.Now()
		d.note(address, p.err)
	})
	return p
}

// ask sends an ApiVersions request. Any reaction counts as an answer, even a closed connection,
// because the Kafka client will meet the same reaction and explain it better.
func (d *dialer) ask(address string) error {
	ctx, cancel := context.WithTimeout(d.life, probeTimeout)
	defer cancel()
	conn, err := d.connect(ctx, address)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
		request := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 0)
		if _, err := conn.Write(request); err == nil {
			// The whole answer fits, so that closing does not reset the connection.
			_, _ = conn.Read(make([]byte, 4<<10))
		}
	}
	if ctx.Err() != nil {
		return errSilent
	}
	return err
}

func (d *dialer) connect(ctx context.Context, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: probeTimeout}
	if d.tls != nil {
		return (&tls.Dialer{NetDialer: plain, Config: d.tls}).DialContext(ctx, "tcp", address)
	}
	return plain.DialContext(ctx, "tcp", address)
}
