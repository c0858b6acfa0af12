package config

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// address is a host, which may be empty, and a port, which may be 0.
type address struct {
	host string
	port int32
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(int(a.port))) }

func (a address) wildcard() bool {
	ip, err := netip.ParseAddr(a.host)
	return a.host == "" || err == nil && ip.IsUnspecified()
}

func (a address) localhost() bool {
	return a.host == "localhost" || a.host == "127.0.0.1"
}

func (a address) loopback() bool {
	ip, err := netip.ParseAddr(a.host)
	return a.localhost() || err == nil && ip.IsLoopback()
}

// overlaps says whether binding a would keep b from being bound.
func (a address) overlaps(b address) bool {
	return a.port == b.port && a.port != 0 &&
		(a.host == b.host || a.wildcard() || b.wildcard() || a.localhost() && b.localhost())
}

var (
	hostPattern         = regexp.MustCompile(`^[a-z0-9._-]{0,253}$`)
	listenerNamePattern = regexp.MustCompile(`^[A-Z0-9_-]{1,249}$`)
)

var hostName = kind[string]{kmsg.ConfigTypeString, "a host name or an IP address", func(text string) (string, string, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.String(), ip.String(), true
	}
	text = strings.ToLower(text)
	return text, text, hostPattern.MatchString(text)
}}

var portNumber = whole[int32](kmsg.ConfigTypeInt, 0, 65535)

const addressForms = "HOST:PORT (an IPv6 host in brackets, a port up to 65535)"

var bindAddress = kind[address]{kmsg.ConfigTypeString, addressForms, func(text string) (address, string, bool) {
	host, port, err := net.SplitHostPort(text)
	host, _, hostOK := hostName.parse(host)
	number, _, portOK := portNumber.parse(port)
	a := address{host, number}
	return a, a.String(), err == nil && hostOK && portOK
}}

var dialAddress = bindAddress.where("HOST:PORT of one machine (an IPv6 host in brackets, a port from 1 to 65535)",
	func(a address) bool { return !a.wildcard() && a.port != 0 })

// optionalAddress parses an address, or the word "off" as nil.
var optionalAddress = kind[*address]{kmsg.ConfigTypeString, addressForms + ", or off", func(text string) (*address, string, bool) {
	if text == "" || strings.EqualFold(text, "off") {
		return nil, "off", true
	}
	a, normal, ok := bindAddress.parse(text)
	return &a, normal, ok
}}

var listenerName = kind[string]{kmsg.ConfigTypeString, "a listener's name", func(text string) (string, string, bool) {
	text = strings.ToUpper(text)
	return text, text, listenerNamePattern.MatchString(text)
}}

const plaintext = "PLAINTEXT"

type namedAddress struct {
	name string
	address
}

var listenerAddress = kind[namedAddress]{kmsg.ConfigTypeString, "NAME://" + addressForms, func(text string) (namedAddress, string, bool) {
	name, rest, named := strings.Cut(text, "://")
	if !named {
		name, rest = plaintext, text
	}
	name, _, nameOK := listenerName.parse(name)
	a, normal, ok := bindAddress.parse(rest)
	return namedAddress{name, a}, name + "://" + normal, nameOK && ok
}}

// pair is two values with a separator between them.
type pair[A, B any] struct {
	left  A
	right B
}

func pairOf[A, B any](allowed string, left kind[A], separator string, right kind[B]) kind[pair[A, B]] {
	return kind[pair[A, B]]{kmsg.ConfigTypeString, allowed, func(text string) (pair[A, B], string, bool) {
		before, after, found := strings.Cut(text, separator)
		a, normalA, okA := left.parse(strings.TrimSpace(before))
		b, normalB, okB := right.parse(strings.TrimSpace(after))
		return pair[A, B]{a, b}, normalA + separator + normalB, found && okA && okB
	}}
}

var (
	securityProtocol = oneOf(plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	protocolMapping  = pairOf("NAME:PROTOCOL, where PROTOCOL is "+securityProtocol.allowed, listenerName, ":", securityProtocol)
	voterAddress     = pairOf("ID@"+dialAddress.allowed, integer(0), "@", dialAddress)
)
