// Package fdbudget divides a process's file descriptors among the brokers in it, and within each
// broker among its files and connections, so that no use of them can starve another.
//
// Each broker joins the process's [Budget] and gets an [Account]. What a broker cannot do without is
// set aside first. The rest is divided equally among the brokers, and then into [Shares], each of
// which its user enforces. The shares change when a broker joins or leaves, or a cluster grows.
//
// A budget cannot count what an embedding program opens, or the system's own table. So an Account also
// waits out a shortage (shortage.go), and no code above it takes one for a failure of a disk.
package fdbudget

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// These are set aside before anything is shared out.
const (
	// perProcess covers the standard streams, the runtime's poller, name lookups and certificates.
	perProcess = 32
	// perBroker covers the Raft store, its snapshots, the identity files, and the listening sockets of
	// the cluster port and the HTTP port.
	perBroker = 16
	// perListener is a client listener's socket, and a connection that it is about to refuse.
	perListener = 2
	// perLogDir covers a directory's lock, the four files of its journal, and the files that its workers
	// open for the length of one sync, checkpoint, creation or deletion.
	perLogDir = 56
	// perNode covers the connections to and from one node for Raft, gossip, heartbeats and the console.
	// Each replica fetcher adds one in either direction.
	perNode = 16
	// minNodes is the size of cluster for which a broker always has room.
	minNodes = 3
	// minShared is the least that a broker must have left to share out.
	minShared = 192
)

// A share that grew beyond these would only cost memory.
const (
	maxLogFiles   = 1 << 16
	maxHandshakes = 512
	maxHTTP       = 256
)

// Shares says how many descriptors one broker may use for each purpose.
type Shares struct {
	// Clients is for the connections of all client listeners together.
	Clients int
	// LogFiles is for the segments and indexes that are kept open, those that responses pin included.
	LogFiles int
	// Calls is for the connections that carry clients' requests on to other brokers, in both directions.
	Calls int
	// Handshakes is for callers on the cluster port that have not shown that they are members.
	Handshakes int
	// HTTP is for the connections of the HTTP port.
	HTTP int
}

// split divides the descriptors that one broker has to share out.
func split(shared int) Shares {
	return Shares{
		Clients: shared / 2, LogFiles: min(shared/4, maxLogFiles), Calls: shared / 8,
		Handshakes: min(shared/16, maxHandshakes), HTTP: min(shared/16, maxHTTP),
	}
}

// Options describes a broker that joins a Budget.
type Options struct {
	// Limit is the process's limit on open files.
	Limit int
	// LogDirs and Listeners count the entries of log.dirs and listeners, and Fetchers the connections to one leader.
	LogDirs, Listeners, Fetchers int
	Logger                       *zap.Logger
}

// Budget is the descriptors of one process. The zero value is ready, and it is safe for concurrent use.
type Budget struct {
	mu       sync.Mutex
	limit    int
	accounts []*Account
}

// Account is one broker's part of a Budget. It is safe for concurrent use.
type Account struct {
	budget  *Budget
	options Options
	shares  atomic.Pointer[Shares]
	// nodes is the size of the cluster, and at least minNodes. It changes under budget.mu.
	nodes atomic.Int64
	// linkConnections and storeRequests are guarded by budget.mu.
	linkConnections, storeRequests int

	closeFiles atomic.Pointer[func()]
	// deadline is when a shortage is no longer waited out. It is nil while the broker runs.
	deadline atomic.Pointer[time.Time]
	warnings rate.Sometimes
}

// Join adds a broker, which must Close its Account when it stops. It fails if the limit is too low for
// that broker beside the others.
func (b *Budget) Join(options Options) (*Account, error) {
	a := newAccount(b, options)
	b.mu.Lock()
	defer b.mu.Unlock()
	accounts := append(slices.Clone(b.accounts), a)
	if needed := reserved(accounts) + len(accounts)*minShared; options.Limit < needed {
		return nil, tooLow(options.Limit, needed, len(accounts))
	}
	b.limit, b.accounts = options.Limit, accounts
	b.divide()
	return a, nil
}

// tooLow recommends well over what is needed, since the least leaves room for only a few clients.
func tooLow(limit, needed, brokers int) error {
	who := "this broker needs"
	if brokers > 1 {
		who = fmt.Sprintf("%d brokers in one process need", brokers)
	}
	return fmt.Errorf("the limit on open files is %d, and %s at least %d: raise it with `ulimit -n %d`, systemd's LimitNOFILE or Docker's --ulimit nofile",
		limit, who, needed, max(8192, 1<<bits.Len(uint(2*needed))))
}

// reserved returns what is set aside for a process with the given brokers.
func reserved(accounts []*Account) int {
	total := perProcess
	for _, a := range accounts {
		o := a.options
		total += perBroker + o.Listeners*perListener + o.LogDirs*perLogDir + a.Nodes()*(perNode+2*o.Fetchers) + a.linkConnections + a.storeRequests
	}
	return total
}

// divide gives every account its shares. The caller holds mu. A cluster that has outgrown the limit
// leaves each broker the least shares, because a running broker is not stopped for that.
func (b *Budget) divide() {
	shares := split(max(minShared, (b.limit-reserved(b.accounts))/max(1, len(b.accounts))))
	for _, a := range b.accounts {
		a.shares.Store(&shares)
	}
}

// Shares returns the broker's present shares. It takes no lock.
func (a *Account) Shares() Shares { return *a.shares.Load() }

// MaxShares returns a bound that the broker's shares never exceed.
func (a *Account) MaxShares() Shares { return split(max(minShared, a.options.Limit)) }

// Nodes returns the number of nodes for whose connections descriptors are set aside.
func (a *Account) Nodes() int { return int(a.nodes.Load()) }

// SetNodes says how many nodes the broker's cluster has, its own included.
func (a *Account) SetNodes(nodes int) {
	if nodes = max(nodes, minNodes); nodes == a.Nodes() {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.nodes.Store(int64(nodes))
	a.budget.divide()
}

// SetFetchers changes Options.Fetchers.
func (a *Account) SetFetchers(fetchers int) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.options.Fetchers = fetchers
	a.budget.divide()
}

// SetLinkConnections says how many connections the broker's links may have to other clusters.
func (a *Account) SetLinkConnections(connections int) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.linkConnections != connections {
		a.linkConnections = connections
		a.budget.divide()
	}
}

// AddStoreRequests sets descriptors aside for the connections or files of an object store that the broker has begun to use.
func (a *Account) AddStoreRequests(requests int) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.storeRequests += requests
	a.budget.divide()
}

// Close gives the broker's descriptors to the others.
func (a *Account) Close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = slices.DeleteFunc(slices.Clone(b.accounts), func(other *Account) bool { return other == a })
	b.divide()
}

// Alone returns an Account that shares the limit with nobody and is never refused. It is for a part of
// a broker that runs by itself, as in a command or a test.
func Alone(limit int) *Account {
	b := &Budget{limit: limit}
	b.accounts = []*Account{newAccount(b, Options{Limit: limit, Logger: zap.NewNop()})}
	b.divide()
	return b.accounts[0]
}

func newAccount(b *Budget, options Options) *Account {
	a := &Account{budget: b, options: options, warnings: rate.Sometimes{Interval: 10 * time.Second}}
	a.nodes.Store(minNodes)
	return a
}
