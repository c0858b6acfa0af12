package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
)

// Dev is `ikada dev`.
func Dev() *cobra.Command {
	var layout devLayout
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster in one process, for development",
		Long: `Run a whole cluster in one process, on 127.0.0.1. Each broker takes three ports in
a row, for Kafka clients, the cluster and HTTP, so by default clients are served on
9092, 9095 and 9098. The data stays in the directory: run the command again to carry
on, or delete the directory to start afresh. IKADA_* and KAFKA_* variables are not read.`,
		Example: `  ikada dev
  ikada dev --brokers 1 --port 19092 --data-dir /tmp/ikada
  ikada dev --override num.partitions=6`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().IntVar(&layout.brokers, "brokers", 3, "how many brokers to run, unless the data directory already holds a cluster")
	cmd.Flags().IntVar(&layout.port, "port", 9092, "the first broker's port for Kafka clients; 0 takes free ports")
	cmd.Flags().StringVar(&layout.dir, "data-dir", "./ikada-data", "`DIR` for the data of all brokers")
	overrides := addOverrides(cmd)
	logLevel := addLogLevel(cmd, "error", "warn", "info", "debug")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		shared, err := parseOverrides(*overrides)
		if err != nil {
			return err
		}
		level, err := zap.ParseAtomicLevel(logLevel.String())
		if err = errors.Join(err, layout.resume(cmd.Flags().Changed("brokers"))); err != nil {
			return err
		}
		settings, err := layout.settings(shared)
		if err != nil {
			return err
		}
		if err := reportNotices(cmd.ErrOrStderr(), settings[0]); err != nil {
			return err
		}
		cluster := devCluster{settings: settings, dir: layout.dir, level: level, logger: newLogger(cmd.ErrOrStderr(), level)}
		return cluster.run(cmd.Context(), cmd.OutOrStdout())
	}
	return cmd
}

// reportNotices says once what each broker would say at a level that the quiet log drops.
func reportNotices(w io.Writer, overrides map[string]string) error {
	settings, err := config.Load(config.Sources{Overrides: overrides})
	if err != nil {
		return err
	}
	for _, notice := range settings.Notices() {
		output.Report(w, errors.New(notice.Text))
	}
	return nil
}

type devCluster struct {
	settings []map[string]string // of each broker
	dir      string
	level    zap.AtomicLevel
	logger   *zap.Logger
}

// run stops all brokers at a signal, or as soon as one of them fails.
func (c devCluster) run(ctx context.Context, out io.Writer) error {
	ctx, release := untilSignal(ctx)
	defer release()
	createPrivateFiles()
	running, ctx := errgroup.WithContext(ctx)
	var brokers []*broker.Broker
	for i, settings := range c.settings {
		b, err := broker.Start(broker.Config{Settings: settings, Logger: c.logger.With(zap.Int("broker", i+1))})
		if err != nil {
			running.Go(func() error { return brokerError(i, err) })
			return running.Wait()
		}
		brokers = append(brokers, b)
		running.Go(func() error {
			return brokerError(i, supervise(ctx, b, func() { c.silenceLog(); release() }))
		})
	}
	running.Go(func() error { return c.announce(ctx, out, brokers) })
	return running.Wait()
}

// silenceLog turns the default log off before the brokers stop, because each would report the others'
// departure as an error.
func (c devCluster) silenceLog() {
	if c.level.Level() == zap.ErrorLevel {
		c.level.SetLevel(zap.FatalLevel)
	}
}

func brokerError(index int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("broker %d: %w", index+1, err)
}

func (c devCluster) announce(ctx context.Context, out io.Writer, brokers []*broker.Broker) error {
	var addresses []string
	for i, b := range brokers {
		if err := b.WaitReady(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return brokerError(i, err)
		}
		addresses = append(addresses, b.Addr())
	}
	flag := " -b " + addresses[0]
	if addresses[0] == config.DefaultAddress {
		flag = ""
	}
	scheme := "http://"
	if strings.EqualFold(strings.TrimSpace(c.settings[0]["http.tls"]), "true") {
		scheme = "https://"
	}
	_, err := fmt.Fprintf(out, `Ikada is ready, with its data in %[1]s. Press Ctrl-C to stop it.

Point any Kafka client at:

  bootstrap.servers=%[2]s

The console is at %[5]s

Or try, in another terminal:

  %[4]s topic create greetings%[3]s
  echo hello | %[4]s produce greetings%[3]s
  %[4]s consume greetings%[3]s
`, output.Escape(c.dir), strings.Join(addresses, ","), flag, programName(), scheme+c.settings[0]["http.listen"])
	if errors.Is(err, syscall.EPIPE) { // The cluster is of use without a reader of this text.
		return nil
	}
	return err
}

// programName is how the user called this binary, which need not be on the PATH, as a shell word.
func programName() string {
	name := output.Escape(os.Args[0])
	if !plainWord.MatchString(name) {
		return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return name
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)
