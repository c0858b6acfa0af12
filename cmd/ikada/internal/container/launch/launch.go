// Package launch starts a broker from what a container of Kafka's image is given: its variables, its mounted files
// and its commands. It adds only the settings that Ikada needs beyond Kafka's.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/server"
	"github.com/ikada-io/ikada/internal/config"
)

// paths are the places in the image that a launch uses.
type paths struct {
	// mountedSettings and mountedSecret are where a user may put a settings file and the cluster's secret.
	mountedSettings, mountedSecret string
	// state is a directory that only the container's user can use, and that does not outlive the container.
	state string
}

var imagePaths = paths{"/mnt/shared/config/server.properties", "/etc/kafka/secrets/cluster.secret", "/run/ikada"}

// Command is what Kafka's images call kafka-server-start.
func Command() *cobra.Command {
	cmd := &cobra.Command{Use: "kafka-server-start [server.properties]", Short: "Run a broker in place of Kafka's", Args: cobra.MaximumNArgs(1)}
	sources := server.AddSources(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := sources(args)
		if err != nil {
			return err
		}
		n, err := newNode(from, imagePaths, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		// A signal that arrives before the broker starts must end the container too.
		ctx, release := client.UntilSignal(cmd.Context())
		defer release()
		if n.roles() == "controller" {
			return n.serveSeeds(ctx)
		}
		if err := n.prepare(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		var asking sync.WaitGroup
		defer asking.Wait()
		untilStopped, stop := context.WithCancel(ctx)
		defer stop()
		asking.Go(func() { n.keepAsking(untilStopped) })
		return server.Run(ctx, n.sources, cmd.ErrOrStderr(), func(b *broker.Broker) { n.announce(ctx, b, cmd.OutOrStdout()) })
	}
	return cmd
}

// node is one container's broker, before it starts.
type node struct {
	paths
	// sources gain what the launch decides, as overrides.
	sources config.Sources
	// given has the user's own settings.
	given map[string]string
	log   io.Writer
	// seeds are those that a controller's container has named, if any.
	seeds []string
	// waitHints are the known reasons for which the broker may never find its cluster.
	waitHints []string
}

func newNode(from config.Sources, places paths, log io.Writer) (n *node, err error) {
	if from.File == "" && exists(places.mountedSettings) {
		from.File = places.mountedSettings
	}
	n = &node{paths: places, sources: from, log: log}
	n.given, err = from.Given()
	return n, err
}

// exists counts a file that cannot be read, so that its reader reports the cause.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (n *node) prepare(ctx context.Context) error {
	if err := cmp.Or(n.readLoginFile(), n.applyFormat()); err != nil {
		return err
	}
	if err := n.findCluster(ctx); err != nil {
		return err
	}
	return n.protectClusterPort()
}

func (n *node) set(key, value string) { n.sources.Overrides[key] = value }

func (n *node) logf(format string, args ...any) { fmt.Fprintf(n.log, "ikada: "+format+"\n", args...) }

func (n *node) roles() string { return strings.ToLower(strings.Trim(n.given["process.roles"], ", ")) }

// list splits a setting at its commas.
func (n *node) list(key string) []string {
	return strings.FieldsFunc(n.given[key], func(r rune) bool { return r == ',' || r == ' ' })
}

// protocolOf returns a listener's security protocol. As in Kafka, a controller's listener need not be in the map.
func (n *node) protocolOf(listener string) string {
	listener = strings.ToUpper(listener)
	for _, entry := range n.list("listener.security.protocol.map") {
		if name, protocol, _ := strings.Cut(strings.ToUpper(entry), ":"); name == listener {
			return protocol
		}
	}
	if listener == "SSL" || listener == "SASL_SSL" || listener == "SASL_PLAINTEXT" {
		return listener
	}
	return plaintext
}

const plaintext = "PLAINTEXT"

func (n *node) controllerListener() string {
	name, _, _ := strings.Cut(n.given["controller.listener.names"], ",")
	return strings.ToUpper(strings.TrimSpace(name))
}

func (n *node) interBrokerListener() string {
	return strings.ToUpper(cmp.Or(n.given["inter.broker.listener.name"], n.given["security.inter.broker.protocol"], plaintext))
}

// preview resolves the settings as if the broker had a secret, which is decided last. The file is not read.
func (n *node) preview() (*config.Settings, error) {
	return config.Load(n.sourcesWith(secretKey, n.mountedSecret))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (n *node) sourcesWith(key, value string) config.Sources {
	with := n.sources
	with.Overrides = maps.Clone(with.Overrides)
	with.Overrides[key] = value
	return with
}
