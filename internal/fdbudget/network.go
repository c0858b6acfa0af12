package fdbudget

import (
	"context"
	"net"

	"github.com/ikada-io/ikada/internal/env"
)

// Network returns a network on which listening, accepting and dialling wait until they get a
// descriptor. Its connections are those of the given network, with nothing around them.
func (a *Account) Network(network env.Network) env.Network { return waitingNetwork{network, a} }

type waitingNetwork struct {
	env.Network
	account *Account
}

func (w waitingNetwork) Listen(address string) (net.Listener, error) {
	return w.account.listen(func() (net.Listener, error) { return w.Network.Listen(address) })
}

func (w waitingNetwork) Reserve(address string) (env.Port, error) {
	port, err := waitOut(context.Background(), w.account, func() (env.Port, error) { return w.Network.Reserve(address) })
	if err != nil {
		return nil, err
	}
	return waitingPort{port, w.account}, nil
}

func (w waitingNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	return waitOut(ctx, w.account, func() (net.Conn, error) { return w.Network.Dial(ctx, address) })
}

type waitingPort struct {
	env.Port
	account *Account
}

func (w waitingPort) Listen() (net.Listener, error) { return w.account.listen(w.Port.Listen) }

func (a *Account) listen(listen func() (net.Listener, error)) (net.Listener, error) {
	listener, err := waitOut(context.Background(), a, listen)
	if err != nil {
		return nil, err
	}
	return waitingListener{listener, a}, nil
}

type waitingListener struct {
	net.Listener
	account *Account
}

// Accept needs no context, because closing the listener changes its error.
func (w waitingListener) Accept() (net.Conn, error) {
	return waitOut(context.Background(), w.account, w.Listener.Accept)
}
