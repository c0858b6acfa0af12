package launch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Ikada has no controller-only nodes, but in a cluster that was written for them, their addresses are all that a
// broker knows. So such a container only tells the brokers of each other. The first of them collects the brokers
// that ask, until no new one has come for a moment, and from then on gives that same list to every broker. The list
// is thus like a cluster.join that the user wrote, and grants nothing: the cluster port decides who may join.
//
// A broker sends greeting and its cluster address on one line, and gets greeting and the list.
const (
	greeting = "IKADA-CONTAINER-SEEDS-1 "
	// gatherTime is how long the list stays open after the last new broker.
	gatherTime = 2 * time.Second
	// maxSeeds closes the list early. Further brokers join through those that are on it.
	maxSeeds    = 9
	maxLine     = 4096
	lineTimeout = 30 * time.Second
	defaultDir  = "/var/lib/kafka/data"
)

var (
	errNoSeedService = errors.New("something else answers there")
	addressPattern   = regexp.MustCompile(`^([\w.-]{1,253}|\[[[:xdigit:]:.]{2,45}\]):\d{1,5}$`)
)

func parseAddresses(line string) (addresses []string, valid bool) {
	addresses = strings.Split(strings.TrimSpace(line), ",")
	return addresses, !slices.ContainsFunc(addresses, func(address string) bool { return !addressPattern.MatchString(address) })
}

// receive reads a line that begins with greeting.
func receive(conn net.Conn) ([]string, error) {
	line, err := bufio.NewReader(io.LimitReader(conn, maxLine)).ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, err
	}
	list, greeted := strings.CutPrefix(line, greeting)
	addresses, valid := parseAddresses(list)
	if err != nil || !greeted || !valid {
		return nil, errNoSeedService
	}
	return addresses, nil
}

func askForSeeds(ctx context.Context, service, self string) ([]string, error) {
	conn, err := (&net.Dialer{Timeout: lineTimeout}).DialContext(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(lineTimeout)) // If it fails, so does the write.
	if _, err := fmt.Fprintln(conn, greeting+self); err != nil {
		return nil, err
	}
	return receive(conn)
}

// seedService answers brokers.
type seedService struct {
	// arrivals carries the address of each broker that asks while the list is open.
	arrivals chan string
	// decided is closed once seeds is set and stored.
	decided chan struct{}
	seeds   []string
}

// serveSeeds runs a container whose only role is controller, until ctx ends.
func (n *node) serveSeeds(ctx context.Context) error {
	if err := n.checkSeedsMayBeOpen(); err != nil {
		return err
	}
	var bind string
	for _, listener := range n.list("listeners") {
		if name, address, _ := strings.Cut(listener, "://"); strings.EqualFold(name, n.controllerListener()) {
			bind = address
		}
	}
	if bind == "" {
		return errors.New("with process.roles=controller, listeners must have the one that controller.listener.names names first")
	}
	listener, err := net.Listen("tcp", bind)
	if err != nil {
		return err
	}
	n.logf("Ikada has no controller-only nodes. This container only tells the brokers of each other, at %s, and they elect "+
		"the controller among themselves. Settings that only this container has are not in effect", listener.Addr())
	dir, _, _ := strings.Cut(cmp.Or(n.given["log.dirs"], n.given["log.dir"], defaultDir), ",")
	return n.serveSeedsOn(ctx, listener, dir, gatherTime)
}

func (n *node) serveSeedsOn(ctx context.Context, listener net.Listener, dir string, quiet time.Duration) (err error) {
	var running sync.WaitGroup
	defer running.Wait()
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &seedService{arrivals: make(chan string), decided: make(chan struct{})}
	failed := make(chan error, 1)
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				failed <- err
				cancel()
				return
			}
			running.Go(func() { s.answer(ctx, conn) })
		}
	})
	if s.seeds, err = readSeeds(dir); err == nil && s.seeds == nil {
		if s.seeds = s.gather(ctx, quiet); s.seeds != nil {
			err = writeSeeds(dir, s.seeds)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot keep the brokers' addresses: %w", err)
	}
	if s.seeds != nil {
		n.logf("the seeds are %s", strings.Join(s.seeds, ","))
		close(s.decided)
	}
	<-ctx.Done()
	select {
	case err = <-failed:
	default:
	}
	return err
}

// gather returns nil if ctx ends first.
func (s *seedService) gather(ctx context.Context, quiet time.Duration) (seeds []string) {
	var closing <-chan time.Time
	for len(seeds) < maxSeeds {
		select {
		case address := <-s.arrivals:
			if !slices.Contains(seeds, address) {
				seeds, closing = slices.Sorted(slices.Values(append(seeds, address))), time.After(quiet)
			}
		case <-closing:
			return seeds
		case <-ctx.Done():
			return nil
		}
	}
	return seeds
}

func (s *seedService) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(lineTimeout)) // If it fails, so does the read.
	addresses, err := receive(conn)
	if err != nil {
		return
	}
	for arrivals := s.arrivals; ; arrivals = nil {
		select {
		case arrivals <- addresses[0]:
		case <-s.decided:
			fmt.Fprintln(conn, greeting+strings.Join(s.seeds, ","))
			return
		case <-ctx.Done():
			return
		}
	}
}
