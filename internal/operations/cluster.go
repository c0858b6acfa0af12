// Package operations holds what an operator can ask of a cluster. The ikada command, the JSON API and,
// through that API, the console all call it, so each operation has one implementation. An operation is an
// ordinary client of Kafka's protocol, which is why brokers authorize and audit it like any other request.
//
// This package has the connection and the look-ups that operations share. Its subpackages have the
// operations, one package for each subject. The JSON names of their results are promises to scripts.
package operations

import (
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
)

// RetryPause is the time between two attempts at a request.
const RetryPause = 100 * time.Millisecond

// Options say how a Cluster is reached.
type Options struct {
	// Open returns a new client with the caller's credentials and the given further options.
	Open func(...kgo.Opt) (*kgo.Client, error)
	// Timeout is how long the whole operation may take.
	Timeout time.Duration
	// Unreachable returns an error that names the brokers that could not be dialled, or nil. It is optional.
	Unreachable func() error
	// Local says that the client's seed is the broker in which the operation runs.
	Local bool
}

// Cluster is a connection to a cluster, as one user.
type Cluster struct {
	*kgo.Client
	Admin *kadm.Client
	// Ikada sends what Kafka has no request for.
	Ikada   *admin.Client
	Timeout time.Duration
	// AnyBroker takes the requests that any broker can answer, and Ikada uses it. Inside a broker it is that
	// broker, because the client would choose at random, and so at times one that is dead or frozen.
	AnyBroker kmsg.Requestor

	options Options
}

// Connect returns a Cluster, which dials when it is first used. The caller must close it.
func Connect(o Options) (*Cluster, error) {
	kafka, err := o.Open(admin.ClientOptions()...)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Client: kafka, Admin: kadm.NewClient(kafka), Timeout: o.Timeout, AnyBroker: kafka, options: o}
	if o.Local {
		c.AnyBroker = kafka.SeedBrokers()[0]
	}
	c.Ikada = admin.NewClient(kafka).Through(c.AnyBroker)
	c.Admin.SetTimeoutMillis(c.BrokerWaitMillis())
	return c, nil
}

// BrokerWaitMillis is the timeout to put in a request. The broker must give up first, as its answer says why.
func (c *Cluster) BrokerWaitMillis() int32 {
	return int32(min(c.Timeout, time.Hour).Milliseconds() * 4 / 5)
}

// StepTimeout is how long one step of a report waits, so that the rest still comes out while a broker is silent.
func (c *Cluster) StepTimeout() time.Duration { return c.Timeout / 6 }

// Routed runs one request for which the Kafka client must look up a leader or a coordinator. A client that knows the
// brokers asks any of them for that, even a frozen one. So inside a broker it gives send a new client, which knows
// only that broker.
func (c *Cluster) Routed(send func(*Cluster) error) error {
	if !c.options.Local {
		return send(c)
	}
	fresh, err := Connect(c.options)
	if err != nil {
		return err
	}
	defer fresh.Close()
	return send(fresh)
}

// Another opens a second client to the same cluster, for producing or consuming. The caller closes it.
func (c *Cluster) Another(options ...kgo.Opt) (*kgo.Client, error) { return c.options.Open(options...) }

// Unreachable names the brokers that could not be dialled, or is nil.
func (c *Cluster) Unreachable() error {
	if c.options.Unreachable == nil {
		return nil
	}
	return c.options.Unreachable()
}
