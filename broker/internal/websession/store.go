// Package websession keeps the sessions of the console's users.
//
// A session is a Ticket that its browser holds, encrypted with a key that is derived from the cluster secret. So any
// broker can open it, and a login needs no controller. Nothing in the metadata helps to make one.
// A broker without a secret has no other brokers, and keeps a random key in its own file.
//
// Brokers store only the sessions that were ended before their time, and pass those to each other directly. Before
// version.LevelHTTPChanges nothing is stored or sent, and a session holds only in the process that began it.
package websession

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// requestWait is how long a request waits for another broker, or for the disk.
	requestWait = 2 * time.Second
	// retryInterval is the pause before a broker or a disk that has failed is tried again.
	retryInterval = time.Second
)

// These say why a session does not hold.
var (
	ErrUnknown = errors.New("this broker does not know it")
	errExpired = errors.New("it has expired")
	errEnded   = errors.New("it was logged out")
	errCutOff  = errors.New("this broker has lost the controller, and cannot tell whether it was logged out elsewhere; log in again")
)

// Ticket is what a browser's cookie holds.
type Ticket struct {
	User string `cbor:"1,keyasint"`
	// Began and Expires are in Unix nanoseconds. Expires also tells the sessions of one user apart.
	Began   int64 `cbor:"2,keyasint"`
	Expires int64 `cbor:"3,keyasint"`
	// Either Password or Token is what the user logged in with. Each request checks it again.
	Password auth.PasswordMark `cbor:"4,keyasint,omitzero"`
	Token    string            `cbor:"5,keyasint,omitempty"`
	// CutOff means that the session began on a broker that was cut off from the controller.
	CutOff bool `cbor:"6,keyasint,omitempty"`
}

// Options connect a Store to its broker. All are required.
type Options struct {
	Self  metadata.NodeID
	Image func() *metadata.Image
	// Secrets is empty if the cluster has none.
	Secrets secret.Secrets
	// HasLogins is false for a broker that only takes the logouts which others send it.
	HasLogins bool
	// Timeout is how long a session lasts.
	Timeout time.Duration
	// ControllerContact returns when the controller was last heard. After CutOffAfter, the broker counts as cut off.
	ControllerContact func() time.Time
	CutOffAfter       time.Duration
	Env               env.Env
	// Path is where FileName is kept.
	Path   string
	Call   Call
	Logger *zap.Logger
}

// Store begins, checks and ends sessions. It is safe for concurrent use.
type Store struct {
	Options
	// processKey is the key before version.LevelHTTPChanges.
	processKey string
	started    time.Time

	saveWanted, exchangeWanted chan struct{}
	caughtUp                   sync.Once
	savedSignal                notify.Signal

	mu    sync.Mutex
	state state
	// revision counts the changes of state from 1. saved is the last one on disk, and told the last that each node has.
	revision, saved uint64
	told            map[metadata.NodeID]uint64
}

// New reads the broker's file. Run must be called for the Store to work.
func New(o Options) *Store {
	s := &Store{
		Options: o, processKey: secret.New(), started: time.Now(), revision: 1, saved: 1, told: map[metadata.NodeID]uint64{},
		saveWanted: make(chan struct{}, 1), exchangeWanted: make(chan struct{}, 1),
	}
	s.load()
	if o.HasLogins {
		notify.Poke(s.exchangeWanted) // A new broker must have the logouts before the old ones are gone.
	}
	return s
}

// Run stores the logouts and passes them on, until ctx ends. It is idle while every broker has them all.
func (s *Store) Run(ctx context.Context) {
	var saving sync.WaitGroup
	saving.Go(func() { s.keepSaving(ctx) })
	s.keepExchanging(ctx)
	saving.Wait()
}

// isShared reports whether sessions are stored, and hold on every broker.
func (s *Store) isShared() bool { return s.Image().Cluster().Level >= version.LevelHTTPChanges }

// keys returns the keys that open a ticket. The first one seals new ones.
func (s *Store) keys() secret.Secrets {
	switch {
	case !s.isShared():
		return secret.Secrets{s.processKey}
	case len(s.Secrets) > 0:
		return s.Secrets
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Key == "" {
		s.state.Key = secret.New()
		s.changed()
	}
	return secret.Secrets{s.state.Key}
}

// changed has the new state saved. The caller holds mu.
func (s *Store) changed() {
	s.revision++
	notify.Poke(s.saveWanted)
}

func (s *Store) purpose() string { return "console session of " + s.Image().Cluster().ID }

// CookieNames returns the names under which a browser may hold a ticket. The first is for new ones. A browser sends the
// same cookies to every port of a host, so the names depend on the cluster's ID and on the key.
func (s *Store) CookieNames() (names []string) {
	for _, key := range s.keys() {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte("cookie name of the " + s.purpose()))
		names = append(names, fmt.Sprintf("ikada-%.8x", mac.Sum(nil)))
	}
	return names
}

// Begin gives a ticket its times, and returns it along with its sealed form.
func (s *Store) Begin(ctx context.Context, ticket Ticket) (Ticket, []byte, error) {
	keys := s.keys()
	if len(s.Secrets) == 0 {
		s.awaitSaved(ctx) // A key that cannot be saved still works until a restart.
	}
	_, ticket.CutOff = s.cutOff()
	s.mu.Lock()
	ticket.Began = time.Now().UnixNano()
	// The random part keeps two sessions apart where the clock is coarse.
	ticket.Expires = max(ticket.Began+int64(s.Timeout), s.state.Ended.floor(ticket.User)+1) + int64(s.Env.Rand.Uint64()%uint64(time.Millisecond))
	s.mu.Unlock()
	data, err := frame.Marshal(0, ticket)
	if err == nil {
		data, err = keys.Seal(s.purpose(), data)
	}
	return ticket, data, err
}

// Open returns the ticket that Begin has sealed, whether or not its session still holds.
func (s *Store) Open(sealed []byte) (ticket Ticket, _ error) {
	data, _, err := s.keys().Open(s.purpose(), sealed)
	if err != nil || frame.Unmarshal(data, &ticket) != nil {
		return Ticket{}, ErrUnknown
	}
	return ticket, nil
}

// Expiry returns when a session ends at the latest. A timeout that has been shortened applies to older sessions too.
func (s *Store) Expiry(ticket Ticket) time.Time {
	return time.Unix(0, min(ticket.Expires, ticket.Began+int64(s.Timeout)))
}

// cutOff reports whether other brokers may have taken logouts that cannot reach this one, and since when.
func (s *Store) cutOff() (since time.Time, is bool) {
	if since = s.ControllerContact(); since.Before(s.started) {
		since = s.started
	}
	return since, s.isShared() && len(s.Secrets) > 0 && time.Since(since) > s.CutOffAfter
}

// Check returns why a session does not hold, or nil. Call CatchUp first.
//
// A broker that is cut off takes only the sessions that have since begun on such a broker. So an operator can log in to a
// cluster without a controller, even through a load balancer, while the sessions of a healthy side do not hold here.
func (s *Store) Check(ticket Ticket) error {
	since, cutOff := s.cutOff()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !time.Now().Before(s.Expiry(ticket)):
		return errExpired
	case ticket.Began < s.state.NotBefore:
		return ErrUnknown
	case s.state.Ended.has(ticket):
		return errEnded
	case cutOff && (!ticket.CutOff || ticket.Began < since.UnixNano()):
		return errCutOff
	}
	return nil
}

// End logs a session out. It returns a sentence for each place in which it could not do so yet, and goes on trying there.
func (s *Store) End(ctx context.Context, ticket Ticket) (warnings []string) {
	s.merge(logouts{keyOf(ticket.User): {ticket.Expires}})
	if !s.isShared() {
		return nil
	}
	for _, broker := range s.exchange(ctx) {
		warnings = append(warnings, fmt.Sprintf("broker %d does not answer, and learns of the logout when it is back in touch", broker))
	}
	if !s.awaitSaved(ctx) {
		warnings = append(warnings, "this broker has not yet been able to write the logout to its disk")
	}
	return warnings
}

// merge takes in logouts, and has those that are new saved and passed on.
func (s *Store) merge(more logouts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Ended.merge(more, time.Now()) && s.isShared() {
		s.changed()
		notify.Poke(s.exchangeWanted)
	}
}
