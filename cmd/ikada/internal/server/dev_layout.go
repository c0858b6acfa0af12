package server

import (
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/config"
)

const (
	maxDevBrokers  = 15
	portsPerBroker = 3
)

// devLayout is where the brokers of `ikada dev` keep their data and listen.
type devLayout struct {
	brokers, port int
	dir           string
}

// brokerDir returns one broker's data directory. Its name has no dash, so that `ikada serve` on the
// parent does not take it for a partition.
func (l *devLayout) brokerDir(id int) string { return filepath.Join(l.dir, "broker"+strconv.Itoa(id)) }

// resume takes the number of brokers from an existing directory, because the cluster would wait for
// any that is left out.
func (l *devLayout) resume(countGiven bool) error {
	stored := 0
	for id := 1; id <= maxDevBrokers; id++ {
		if _, err := os.Stat(l.brokerDir(id)); err == nil {
			stored = id
		}
	}
	if stored > 0 && !countGiven {
		l.brokers = stored
	}
	switch {
	case l.brokers < 1 || l.brokers > maxDevBrokers:
		return fmt.Errorf("--brokers %d must be from 1 to %d", l.brokers, maxDevBrokers)
	case l.brokers < stored:
		return fmt.Errorf("%s holds a cluster of %d brokers, which cannot run with --brokers %d; use another --data-dir, or delete this one", l.dir, stored, l.brokers)
	case strings.Contains(l.dir, ","):
		return fmt.Errorf("--data-dir %q must be one directory, with no comma in its name", l.dir)
	}
	return nil
}

// settings returns those of each broker: the shared ones and its own.
func (l *devLayout) settings(shared map[string]string) ([]map[string]string, error) {
	addresses, err := l.addresses()
	if err != nil {
		return nil, err
	}
	var seeds []string
	for i := range l.brokers {
		seeds = append(seeds, addresses[i*portsPerBroker+1])
	}
	all := make([]map[string]string, l.brokers)
	for i := range all {
		own := addresses[i*portsPerBroker:]
		all[i] = map[string]string{
			"broker.id": strconv.Itoa(i + 1), "log.dirs": l.brokerDir(i + 1), "metadata.log.dir": l.brokerDir(i + 1),
			"listeners": own[0], "advertised.listeners": own[0], "http.listen": own[2],
			"cluster.listen": own[1], "cluster.advertise": own[1], "cluster.join": strings.Join(seeds, ","),
		}
		for key := range shared {
			if _, taken := all[i][key]; taken {
				return nil, fmt.Errorf("--override %s is not possible, as 'ikada dev' sets it for each broker; use 'ikada serve'", key)
			}
		}
		maps.Copy(all[i], shared)
		if err := config.AddSecretIfNeeded(all[i], filepath.Join(l.dir, "cluster.secret")); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// addresses binds every port for a moment, so that one in use is found before any data is written.
func (l *devLayout) addresses() ([]string, error) {
	addresses := make([]string, l.brokers*portsPerBroker)
	if highest := math.MaxUint16 - len(addresses) + 1; l.port < 0 || l.port > highest {
		return nil, fmt.Errorf("--port %d must be from 0 to %d", l.port, highest)
	}
	for i := range addresses {
		port := 0
		if l.port != 0 {
			port = l.port + i
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return nil, fmt.Errorf("%w; the cluster needs %d ports in a row, so choose another --port", err, len(addresses))
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
