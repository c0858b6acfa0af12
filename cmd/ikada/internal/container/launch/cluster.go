package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	joinKey          = "cluster.join"
	firstClusterPort = 9093
)

// findCluster gives a cluster port and seeds to a broker whose settings, being Kafka's, have none.
func (n *node) findCluster(ctx context.Context) error {
	if n.given[joinKey] == "" && n.roles() != "broker" && len(n.controllers()) > 1 {
		n.waitHints = append(n.waitHints, "At the first start every voter must run, and have the roles broker,controller as this one does")
	}
	zookeeper, _, _ := strings.Cut(n.given["zookeeper.connect"], ":")
	ownZooKeeper := isLoopback(zookeeper) && len(n.list("zookeeper.connect")) == 1
	if n.given[joinKey] != "" || !ownZooKeeper && (n.roles() != "broker" || len(n.controllers()) == 0) {
		return nil
	}
	settings, err := n.preview()
	if err != nil {
		return err
	}
	if ownZooKeeper { // No other container could reach that ZooKeeper, so this is the only broker.
		n.set(joinKey, settings.Node().ClusterAdvertise)
		return nil
	}
	self := n.openClusterPort(settings.Node())
	if n.seeds, err = readSeeds(settings.Node().LogDirs[0]); err == nil && n.seeds == nil {
		n.seeds, err = n.awaitSeeds(ctx, self)
	}
	n.set(joinKey, strings.Join(n.seeds, ","))
	return err
}

// controllers are the addresses of what Kafka would take for its controllers, sorted so that all nodes agree on the first.
func (n *node) controllers() (addresses []string) {
	entries := n.list("controller.quorum.voters")
	if len(entries) == 0 {
		entries = n.list("controller.quorum.bootstrap.servers")
	}
	for _, entry := range entries {
		addresses = append(addresses, strings.ToLower(entry[strings.Index(entry, "@")+1:]))
	}
	return slices.Sorted(slices.Values(addresses))
}

// openClusterPort puts the cluster port beside the inter-broker listener, which the other brokers must be able to
// reach in Kafka too. It returns the advertised address.
func (n *node) openClusterPort(own config.Node) string {
	beside := own.Listeners[max(0, slices.IndexFunc(own.Listeners, func(l config.Listener) bool { return l.Name == n.interBrokerListener() }))]
	bound := []string{own.HTTPListen}
	for _, l := range own.Listeners {
		bound = append(bound, l.Bind)
	}
	free := firstClusterPort
	for slices.ContainsFunc(bound, func(address string) bool { return strings.HasSuffix(address, ":"+strconv.Itoa(free)) }) {
		free++
	}
	host, _, _ := net.SplitHostPort(beside.Bind)
	bind := cmp.Or(n.given["cluster.listen"], net.JoinHostPort(host, strconv.Itoa(free)))
	_, port, _ := net.SplitHostPort(bind)
	advertised := cmp.Or(n.given["cluster.advertise"], net.JoinHostPort(beside.AdvertisedHost, port))
	n.set("cluster.listen", bind)
	n.set("cluster.advertise", advertised)
	return advertised
}

// awaitSeeds asks the first controller's container, for as long as it takes.
func (n *node) awaitSeeds(ctx context.Context, self string) ([]string, error) {
	const pause, attemptsPerReport = 200 * time.Millisecond, 50
	controllers := n.controllers()
	for attempt, otherAnswers := 0, 0; ; attempt++ {
		seeds, err := askForSeeds(ctx, controllers[0], self)
		if err == nil {
			return seeds, n.checkSeedsMayBeOpen()
		}
		// One such answer may come from a container that is stopping.
		if otherAnswers++; !errors.Is(err, errNoSeedService) {
			otherAnswers = 0
		}
		if otherAnswers == 3 {
			n.logf("%s is a broker's cluster port, so the controllers are this broker's seeds", controllers[0])
			if len(controllers) == 1 {
				n.waitHints = append(n.waitHints, "A sole combined node admits no other broker without a secret; "+n.secretAdvice())
			}
			return controllers, nil
		}
		if attempt%attemptsPerReport == 0 && otherAnswers == 0 {
			n.logf("waiting for the controller's container at %s to name the other brokers: %v", controllers[0], err)
		}
		if !notify.Sleep(ctx, pause, nil) {
			return nil, ctx.Err()
		}
	}
}

// keepAsking tells the first controller's container of this broker until ctx ends. That container may come back without
// its list, and would then name only new brokers to each other, which would found a second cluster.
func (n *node) keepAsking(ctx context.Context) {
	controllers := n.controllers()
	if n.seeds == nil || slices.Equal(n.seeds, controllers) { // In the second case the controllers are brokers.
		return
	}
	for notify.Sleep(ctx, gatherTime/4, nil) {
		_, _ = askForSeeds(ctx, controllers[0], n.sources.Overrides["cluster.advertise"]) // The container need not run.
	}
}

// checkSeedsMayBeOpen fails if the user has asked for a protection of the controllers' port that it would not get.
func (n *node) checkSeedsMayBeOpen() error {
	if protocol := n.protocolOf(n.controllerListener()); protocol != plaintext {
		return fmt.Errorf("separate controllers work only with a PLAINTEXT controller listener, and %s is %s; Ikada has no controller-only nodes, "+
			"so remove them, and give every broker the roles broker,controller", n.controllerListener(), protocol)
	}
	return nil
}
