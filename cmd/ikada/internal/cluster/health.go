package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

const (
	// addressTimeout is how long a broker may be silent before it is named as a problem.
	addressTimeout = clusterops.AnswerTimeout
	healthPause    = 250 * time.Millisecond
)

func healthCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Say what is wrong with the cluster and what to do, and fail unless it is healthy",
		Long: `Say what is wrong with the cluster and what to do about it. The command fails unless the
cluster is healthy. A healthy cluster has a controller and is not split. No broker is down,
has a seed in another cluster, or is the seed of one. No log is known to be corrupt. Every
partition has a leader, and all of its replicas are in sync. Every advertised address
answers from this machine within two seconds: on the listener that the command uses, the
expected broker must answer a request, and the other listeners must accept a connection.
No share group with consumers is failing to write to its dead-letter topic.

JSON: {healthy, problems}, where each problem is {what, advice}. One that counts partitions
also has partition_state, by which the console and the JSON API list them.`,
		Example: `  ikada cluster health
  ikada cluster health --wait --timeout 5m`,
		Args: cobra.NoArgs,
	}
	wait := cmd.Flags().Bool("wait", false, "try again until the cluster is healthy, or --timeout has passed")
	skipped := cmd.Flags().StringSlice("skip-listener", nil, "`NAME` of another listener that is not meant to be reached from here; may be repeated")
	printer := output.AddTextFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster.SeedWait = addressTimeout
		ctx, cancel := context.WithTimeout(cmd.Context(), cluster.Timeout)
		defer cancel()
		verdict, err := checkHealth(ctx, cluster, *skipped)
		for err == nil && *wait && !verdict.Healthy && notify.Sleep(ctx, healthPause, nil) {
			// An attempt that the deadline cuts short says less than the one before.
			if latest, failure := checkHealth(ctx, cluster, *skipped); ctx.Err() == nil {
				verdict, err = latest, failure
			}
		}
		if err != nil {
			return err
		}
		if verdict.Healthy {
			return printer.PrintLines(verdict, []string{
				fmt.Sprintf("healthy: %d broker(s) are up and answer, and %d partition(s) are in sync", verdict.Brokers, verdict.Partitions),
			})
		}
		var lines []string
		for _, problem := range verdict.Problems {
			lines = append(append(lines, strings.Split(problem.What, "\n")...), "  what to do: "+problem.Advice)
		}
		return errors.Join(printer.PrintLines(verdict, lines), errors.New("the cluster is not healthy"))
	}
	return cmd
}

// checkHealth examines the cluster once. It returns an error only if trying again cannot help;
// everything else is listed as a problem.
func checkHealth(ctx context.Context, cluster *client.Flags, skipped []string) (verdict clusterops.Health, err error) {
	err = cluster.Run(ctx, func(ctx context.Context, c *client.Client) (err error) {
		verdict, err = clusterops.CheckHealth(ctx, c.Cluster, func(ctx context.Context, b admin.Broker) clusterops.Finding {
			return checkBroker(ctx, c, b, skipped)
		})
		return err
	})
	if client.IsUnreachable(err) {
		return clusterops.Health{Problems: []clusterops.Problem{{What: err.Error(), Advice: "check that the brokers are running, and read their logs"}}}, nil
	}
	return verdict, err
}

// checkBroker asks a broker at its advertised address, and tries those of its other listeners.
func checkBroker(ctx context.Context, c *client.Client, b admin.Broker, skipped []string) (found clusterops.Finding) {
	// A broker that has begun to answer gets longer, as a login takes several round trips.
	ctx, cancel := context.WithTimeout(ctx, 3*addressTimeout)
	defer cancel()
	complain := func(address string, err error, otherwise string) {
		if err != nil {
			found.Problems = append(found.Problems, admin.Problem{
				What:   fmt.Sprintf("broker %d advertises %s, but does not answer there (%v)", b.ID, address, err),
				Advice: "start it if it has stopped; if it runs, correct its advertised.listeners, or the firewall or DNS in between" + otherwise,
			})
		}
	}
	err := c.AwaitAnswer(ctx, b.Address, addressTimeout)
	if client.Silent(err) {
		return clusterops.Finding{Problems: []admin.Problem{{
			What:   fmt.Sprintf("broker %d has not answered at %s within %s", b.ID, b.Address, addressTimeout),
			Advice: "check its process, its machine and its advertised.listeners: " + client.SilenceCauses,
		}}}
	}
	if err == nil {
		found.Problems, err = askForProblems(ctx, c, b.ID)
	}
	found.Answered = err == nil
	complain(b.Address, err, "")
	for _, l := range b.OtherListeners {
		if !slices.ContainsFunc(skipped, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), l.Name) }) {
			complain(l.Address, accepts(ctx, l.Address), "; if that is not meant for this machine, add --skip-listener "+l.Name)
		}
	}
	return found
}

// askForProblems returns the problems that only the given broker knows of. It fails if another broker
// answers at that address.
func askForProblems(ctx context.Context, c *client.Client, broker int32) ([]admin.Problem, error) {
	s, err := c.Ikada.At(broker).QuickStatus(ctx)
	for client.Silent(err) && notify.Sleep(ctx, healthPause, nil) {
		s, err = c.Ikada.At(broker).QuickStatus(ctx)
	}
	if err != nil && ctx.Err() == nil {
		// Another broker at the address refuses the usual client without saying who it is.
		if other, failure := c.Another(admin.AnyBrokerOptions()...); failure == nil {
			defer other.Close()
			s, err = admin.NewClient(other).At(broker).QuickStatus(ctx)
		}
	}
	if err == nil && s.AnsweredBy != broker {
		return nil, fmt.Errorf("broker %d does", s.AnsweredBy)
	}
	return s.LocalProblems(), err
}

func accepts(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
