// Package client connects the commands to a cluster through Kafka's protocol, and explains what
// goes wrong on the way.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
)

// Flags say which cluster a command talks to, and for how long.
type Flags struct {
	Timeout time.Duration
	// SeedWait is how long to wait for a first answer from any bootstrap server. Zero is ten seconds.
	SeedWait time.Duration
	// UsesCoordinators has Run call AwaitFencing before the work.
	UsesCoordinators bool

	context, bootstrap string
	security           security
	// resolved and unresolved are both nil until the flags are first used.
	resolved   *connection
	unresolved error
	// warnings is nil where none may be printed.
	warnings func() io.Writer
}

const bootstrapFlag = "bootstrap-server"

// AddFlags gives cmd and its subcommands the connection flags.
func AddFlags(cmd *cobra.Command) *Flags {
	f := Flags{warnings: cmd.ErrOrStderr}
	cmd.PersistentFlags().StringVarP(&f.bootstrap, bootstrapFlag, "b", "",
		"`HOST:PORT` of a broker, or several with commas; by default those of --command-config, $"+config.BootstrapServerVariable+", the context, or "+config.DefaultAddress)
	bootstrap := cmd.PersistentFlags().Lookup(bootstrapFlag)
	bootstrap.Value = bootstrapValue{bootstrap.Value, &f}
	cmd.PersistentFlags().StringVar(&f.context, "context", "", "use the context with this `NAME`, from 'ikada context set'; by default $"+config.ContextVariable+", or the current one")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", CompleteContext))
	cmd.PersistentFlags().DurationVar(&f.Timeout, "timeout", 30*time.Second, "how long to wait for the cluster")
	f.security.addFlags(cmd.PersistentFlags())
	return &f
}

// HideFlags is for a command that talks to no cluster, under a parent with the connection flags.
// The function that it returns refuses any that was given.
func HideFlags(cmd *cobra.Command, reason string) (refuse func() error) {
	var holder cobra.Command
	AddFlags(&holder)
	holder.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = true
		cmd.Flags().AddFlag(flag)
	})
	return func() (err error) {
		holder.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s does not apply: %s", flag.Name, reason)
			}
		})
		return err
	}
}

// Client is a connection to a cluster that has answered.
type Client struct {
	*operations.Cluster
	Target Target

	connection *connection
	// seeds are those that further Kafka clients start from.
	seeds      []string
	dialer     *dialer
	handshakes handshakes
	logsIn     bool
	advertised map[string]int32 // broker IDs by address, as the bootstrap server gave them
}

// Run connects, and gives work the rest of the timeout.
func (f *Flags) Run(ctx context.Context, work func(context.Context, *Client) error) error {
	if f.Timeout < time.Second {
		return fmt.Errorf("--timeout %s must be 1s or more", f.Timeout)
	}
	conn, err := f.connection()
	if err != nil {
		return err
	}
	login, err := mechanism(conn.access)
	if err != nil {
		return err
	}
	c := &Client{connection: conn, seeds: conn.seeds, dialer: newDialer(conn.access.TLS), logsIn: login != nil}
	defer c.dialer.close()
	options := []kgo.Opt{
		kgo.ClientID(clientID), kgo.Dialer(c.dialer.dial), kgo.WithHooks(&c.handshakes), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(f.Timeout), kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.RequestRetries(int(f.Timeout / retryPause)),
	}
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	open := func(more ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(slices.Concat([]kgo.Opt{kgo.SeedBrokers(c.seeds...)}, options, more)...)
	}
	if c.Cluster, err = operations.Connect(operations.Options{Open: open, Timeout: f.Timeout, Unreachable: c.Unreachable}); err != nil {
		return fmt.Errorf("invalid bootstrap server %q: %w", strings.Join(conn.seeds, ","), err)
	}
	defer c.Close()

	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	if err := c.reach(ctx, conn.seeds, cmp.Or(f.SeedWait, probeTimeout)); err != nil {
		return conn.choice.explain(err)
	}
	if conn.clusterID != "" {
		if err := c.keepToTarget(ctx); err != nil {
			return c.explain(err)
		}
	}
	if f.UsesCoordinators {
		c.AwaitFencing(ctx)
	}
	return c.explain(work(ctx, c))
}

const (
	clientID   = "ikada"
	retryPause = operations.RetryPause
)

// explain adds the brokers that cannot be reached to a failure, of which they are the likely cause.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the cluster did not answer within %s: %w", c.Timeout, err)
		if c.handshakes.closed.Load() {
			err = fmt.Errorf("%w; %s", err, closesAtOnce)
		}
	}
	return errors.Join(ExplainClosed(err), c.Unreachable())
}

// UntilSignal returns a context for work that may outlast the timeout. The first signal cancels it,
// and a second one ends the process.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, release := signal.NotifyContext(parent, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, release)
	return ctx, release
}

// Handle makes work the action of cmd.
func (f *Flags) Handle(cmd *cobra.Command, work func(ctx context.Context, c *Client, args []string) error) {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.Run(cmd.Context(), func(ctx context.Context, c *Client) error { return work(ctx, c, args) })
	}
}
