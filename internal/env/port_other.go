//go:build !linux

package env

import "net"

// hold does nothing here, because macOS leaves a connection to a socket that is bound but does not
// listen unanswered, rather than refuse it.
func hold(*net.TCPAddr) (release func()) { return func() {} }
