package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/arguments"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const rollPause = 100 * time.Millisecond

// errNeverSafe ends the message of a refusal that running the command again cannot overcome.
var errNeverSafe = errors.New("add replicas or brokers, or --accept-downtime before the -- that starts COMMAND")

type roller struct {
	*client.Client
	cmd            *cobra.Command
	argv           []string
	patience       time.Duration
	acceptDowntime bool
}

func rollCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "roll [flags] -- COMMAND [ARG]...",
		Short: "Restart the brokers one at a time with your own command",
		Long: `Restart the brokers one at a time: any that are down first, and the controller last. COMMAND
must restart one broker and then exit with 0. It runs on this machine, without a shell, with
BROKER_ID, BROKER_HOST and BROKER_PORT in its environment; the host and port are those that
the broker advertises on the listener that this command uses.

The command restarts a broker only when a majority of the voters stays up and every
partition keeps min.insync.replicas in sync. It then waits until that broker has restarted
and is ready. If the cluster has too few replicas or voters for a restart ever to be safe,
nothing is restarted unless you give --accept-downtime.

After an interruption or a failure, run the same command again to continue with the
remaining brokers. The progress is kept for a day, for this user on this machine. Ctrl-C
interrupts a running COMMAND too.`,
		Example: `  ikada cluster roll -- sh -c 'ssh "$BROKER_HOST" sudo systemctl restart ikada'
  ikada cluster roll -- sh -c 'kubectl delete pod "ikada-$BROKER_ID"'`,
		Args: cobra.MinimumNArgs(1),
	}
	r := roller{cmd: cmd}
	cmd.Flags().SetInterspersed(false)
	arguments.PassThrough(cmd)
	cmd.Flags().DurationVar(&r.patience, "step-timeout", 10*time.Minute, "how long to wait until a restart is safe, and until a broker is ready")
	cmd.Flags().BoolVar(&r.acceptDowntime, "accept-downtime", false, "restart even where there is no spare replica or voter")
	again := cmd.Flags().Bool("from-start", false, "restart every broker, including those that an unfinished run has restarted")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, argv []string) error {
		if r.Client, r.argv = c, argv; r.patience <= 0 {
			return fmt.Errorf("--step-timeout %s must be above 0", r.patience)
		}
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		done, err := openRollProgress(s.ClusterID, argv, *again)
		if err != nil {
			return err
		}
		ctx, release := client.UntilSignal(cmd.Context())
		defer release()
		if err := r.roll(ctx, done); errors.Is(err, errNeverSafe) {
			return err
		} else if err != nil {
			return errors.Join(err, fmt.Errorf("%d broker(s) are done; run the same command again to go on", len(done.brokers)))
		}
		return done.finish()
	})
	return cmd
}

func (r *roller) say(format string, args ...any) {
	_, _ = fmt.Fprintln(r.cmd.OutOrStdout(), output.Escape(fmt.Sprintf(format, args...)))
}

func (r *roller) roll(ctx context.Context, done *rollProgress) error {
	if len(done.brokers) > 0 {
		r.say("going on after broker(s) %s; --from-start restarts them too", strings.Trim(fmt.Sprint(done.brokers), "[]"))
	}
	for {
		var left []admin.Broker
		err := r.await(ctx, "a restart is safe", func(ctx context.Context) (obstacle, err error) {
			s, err := r.Ikada.Status(ctx)
			if err != nil {
				return err, nil
			}
			left = inOrder(s, done.brokers)
			return r.check(ctx, left)
		})
		if err != nil {
			return err
		}
		if len(left) == 0 {
			r.say("all %d broker(s) have restarted", len(done.brokers))
			return nil
		}
		r.say("[%d/%d] restarting broker %d at %s", len(done.brokers)+1, len(done.brokers)+len(left), left[0].ID, left[0].Address)
		if err := r.restart(ctx, left[0]); err != nil {
			return fmt.Errorf("broker %d: %w", left[0].ID, err)
		}
		if err := done.add(left[0].ID); err != nil {
			return err
		}
	}
}

func inOrder(s admin.Status, done []int32) []admin.Broker {
	rank := func(b admin.Broker) int {
		switch {
		case b.State != metadata.Live.String():
			return 0
		case b.ID != s.Controller:
			return 1
		}
		return 2
	}
	left := slices.DeleteFunc(s.Brokers, func(b admin.Broker) bool { return slices.Contains(done, b.ID) })
	slices.SortStableFunc(left, func(a, b admin.Broker) int { return cmp.Compare(rank(a), rank(b)) })
	return left
}

// check returns the reason why the next broker cannot be restarted yet. It looks at the later brokers
// too, so that a roll that could not be finished is not begun.
func (r *roller) check(ctx context.Context, left []admin.Broker) (obstacle, err error) {
	if len(left) > 0 && left[0].State != metadata.Live.String() {
		return nil, nil // the quorum may be waiting for it
	}
	for i, b := range left {
		risks, err := r.Ikada.RestartRisks(ctx, b.ID)
		if err != nil {
			return err, nil
		}
		var transient []string
		for _, risk := range risks {
			if !risk.Lasting {
				transient = append(transient, risk.What)
			} else if !r.acceptDowntime {
				return nil, fmt.Errorf("without broker %d, %s; %w", b.ID, risk.What, errNeverSafe)
			}
		}
		if i == 0 && transient != nil {
			obstacle = fmt.Errorf("without broker %d, %s", b.ID, strings.Join(transient, "; "))
		}
	}
	return obstacle, nil
}

func (r *roller) restart(ctx context.Context, before admin.Broker) error {
	began := time.Now()
	host, port, _ := net.SplitHostPort(before.Address)
	// It has no context: ending it might leave the broker stopped.
	command := exec.Command(r.argv[0], r.argv[1:]...)
	command.Env = append(os.Environ(), fmt.Sprint("BROKER_ID=", before.ID), "BROKER_HOST="+host, "BROKER_PORT="+port)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("the command has failed: %w", err)
	}
	return r.await(ctx, "it is ready", func(ctx context.Context) (obstacle, err error) {
		s, obstacle := r.Ikada.At(before.ID).Status(ctx)
		if obstacle != nil {
			r.ForceMetadataRefresh() // it may come back elsewhere
			return fmt.Errorf("it does not answer (%w)", obstacle), nil
		}
		i := slices.IndexFunc(s.Brokers, func(b admin.Broker) bool { return b.ID == before.ID })
		switch {
		case s.AnsweredBy != before.ID || i < 0:
			return fmt.Errorf("broker %d answers at its address", s.AnsweredBy), nil
		case s.Brokers[i].Epoch == before.Epoch:
			return errors.New("it has not restarted"), nil
		case s.Unready != "":
			return errors.New(s.Unready), nil
		}
		r.say("  ready after %s, with build %s", time.Since(began).Round(rollPause), s.Brokers[i].Build)
		return nil, nil
	})
}

// await tries again for as long as there is an obstacle, and shows it now and then.
func (r *roller) await(ctx context.Context, goal string, try func(context.Context) (obstacle, err error)) error {
	const quiet = 5 * time.Second
	for began, said := time.Now(), time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, r.Timeout)
		obstacle, err := try(attempt)
		cancel()
		switch {
		case obstacle == nil || err != nil:
			return err
		case time.Since(began) > r.patience:
			return fmt.Errorf("gave up after %s of waiting until %s: %w", r.patience, goal, obstacle)
		case !notify.Sleep(ctx, rollPause, nil):
			return errors.New("interrupted")
		case time.Since(said) > quiet:
			said = time.Now()
			r.say("  waiting until %s: %v", goal, obstacle)
		}
	}
}
