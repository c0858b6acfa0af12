package server

import (
	"context"
	"io"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/config"
)

// AddSources gives --override to another command that starts a broker. The function that it returns takes the
// command's arguments, which may name a file.
func AddSources(cmd *cobra.Command) func(args []string) (config.Sources, error) {
	overrides := addOverrides(cmd)
	return func(args []string) (config.Sources, error) { return settingSources(cmd, args, *overrides) }
}

// Run is `ikada serve` for such a command. It calls started on a goroutine of its own.
func Run(ctx context.Context, sources config.Sources, log io.Writer, started func(*broker.Broker)) error {
	return serve(ctx, brokerConfig(sources, newLogger(log, zap.NewAtomicLevel())), started)
}

func brokerConfig(sources config.Sources, log *zap.Logger) broker.Config {
	return broker.Config{File: sources.File, Environment: sources.Environment, Settings: sources.Overrides, Logger: log}
}
