// Package server has the commands that run brokers, or work on a stopped one's directories.
package server

import (
	"context"
	"io"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/config"
)

// Serve is `ikada serve`.
func Serve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run one broker",
		Long: `Run one broker. Settings come from flags, then IKADA_* variables, then KAFKA_*
variables, then the file, which may be Kafka's own; 'ikada config check' shows the result.
The log goes to standard error: as text on a terminal, and as JSON otherwise. If its
reader goes away, the broker keeps serving.

On SIGTERM, SIGINT or SIGHUP the broker does a controlled shutdown: it transfers its
leaderships, flushes its logs and exits with status 0; a second SIGTERM or SIGINT ends it at
once. Under nohup it ignores SIGHUP. If it fails, it exits with status 1.`,
		Example: `  # One broker on this machine
  ikada serve

  # One of three; give the same --join and secret on each
  ikada serve --listen a:9092 --cluster-listen a:9093 --join a:9093,b:9093,c:9093 --secret-file cluster.secret

  # Kafka's own file, with one setting changed
  ikada serve server.properties --override num.partitions=6`,
		Args: cobra.MaximumNArgs(1),
	}
	addShorthandFlags(cmd)
	sourcesOf := AddSources(cmd)
	logLevel := addLogLevel(cmd, "info", "debug", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sources, err := sourcesOf(args)
		if err != nil {
			return err
		}
		level, err := zap.ParseAtomicLevel(logLevel.String())
		if err != nil {
			return err
		}
		return serve(cmd.Context(), brokerConfig(sources, newLogger(cmd.ErrOrStderr(), level)), func(*broker.Broker) {})
	}
	return cmd
}

// createPrivateFiles sets the umask, so that files which libraries create, such as Raft's snapshots,
// are private too.
func createPrivateFiles() { syscall.Umask(0o077) }

func serve(ctx context.Context, run broker.Config, started func(*broker.Broker)) error {
	ctx, release := untilSignal(ctx)
	defer release()
	createPrivateFiles()
	b, err := broker.Start(run)
	if err != nil {
		return withPortAdvice(err)
	}
	go started(b)
	go releaseMemoryWhenIdle(ctx)
	return withPortAdvice(supervise(ctx, b, release))
}

// supervise returns once b has stopped, which it does by itself or when ctx ends.
func supervise(ctx context.Context, b *broker.Broker, beforeStop func()) error {
	select {
	case <-b.Done():
		return b.Err()
	case <-ctx.Done():
		beforeStop()
		return b.Stop()
	}
}

// Run is `ikada serve` for another command that starts a broker. It calls started on a goroutine of its own.
func Run(ctx context.Context, sources config.Sources, log io.Writer, started func(*broker.Broker)) error {
	return serve(ctx, brokerConfig(sources, newLogger(log, zap.NewAtomicLevel())), started)
}

func brokerConfig(sources config.Sources, log *zap.Logger) broker.Config {
	return broker.Config{File: sources.File, Environment: sources.Environment, Settings: sources.Overrides, Logger: log}
}
