//go:build sim

package world

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/internal/workload"
)

// requestLimit ends an admin request with all its retries.
const requestLimit = 15 * time.Second

// ClientAddresses are the machines of the clients. A network fault can so treat two clients differently.
var ClientAddresses = []netip.Addr{address(1, 1), address(1, 2)}

// clientOptions returns the options that put a client on the simulated network.
func (w *World) clientOptions(name string) []kgo.Opt {
	if w.clients[name] == nil {
		w.clients[name] = w.Network.Start(ClientAddresses[len(w.clients)%len(ClientAddresses)])
	}
	sockets := w.clients[name]
	return []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return sockets.Dial(ctx, address)
	})}
}

// NewClient returns a client of the cluster, outside the workload.
func (w *World) NewClient(name string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(workload.ClientOptions(w.seeds(clientPort), append(w.clientOptions(name), options...)...)...)
	must(err)
	return client
}

// Operator has the clients for admin requests.
type Operator struct {
	w     *World
	Kafka *kadm.Client
	Ikada *admin.Client
}

func (w *World) newOperator() *Operator {
	client := w.NewClient("operator", admin.ClientOptions()...)
	return &Operator{w, kadm.NewClient(client), admin.NewClient(client)}
}

// Try makes an admin request, and notes its outcome in the history.
func (o *Operator) Try(what string, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	err := request(ctx)
	if err != nil {
		o.w.Note("the operator cannot %s: %v", what, err)
	} else {
		o.w.Note("the operator could %s", what)
	}
	return err
}

// Insist repeats a request until it succeeds.
func (o *Operator) Insist(what string, request func(context.Context) error) {
	for began := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		err := o.Try(what, request)
		if err == nil {
			return
		}
		o.w.Require(time.Since(began) < 2*HealWithin, "an admin request never succeeds", "%s: %v", what, err)
	}
}
