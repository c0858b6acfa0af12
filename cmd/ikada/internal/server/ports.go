package server

import (
	"errors"
	"fmt"
	"net"
	"syscall"
)

// withPortAdvice adds the remedy to the error of a broker that could not bind a port, and returns any other as it is.
func withPortAdvice(err error) error {
	const settings = "listeners (--listen), cluster.listen (--cluster-listen) and http.listen (--http-listen)"
	switch failed, found := errors.AsType[*net.OpError](err); {
	case !found || failed.Op != "listen":
		return err
	case errors.Is(failed, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the process that has this port, or choose another: a broker needs ports of its own for %s", err, settings)
	case errors.Is(failed, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w; this machine has no such address: name one of its own in %s", err, settings)
	}
	return err
}
