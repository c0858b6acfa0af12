// Package server has the commands that run brokers, or work on a stopped one's directories.
package server

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/config"
)

// shorthands are the flags that each stand for one setting.
var shorthands = []struct {
	flag, key, usage string
	// list says that the flag may be repeated.
	list bool
}{
	{"id", "broker.id", "the broker's `ID`; by default the controller assigns one", false},
	{"data-dir", "log.dirs", "`DIR` for the data; by default ./ikada-data; may be repeated", true},
	{"listen", "listeners", "`HOST:PORT` for Kafka clients; by default 127.0.0.1:9092; may be repeated", true},
	{"cluster-listen", "cluster.listen", "`HOST:PORT` for other brokers; by default 127.0.0.1:9093", false},
	{"http-listen", "http.listen", "`HOST:PORT` for health checks, metrics and the console, or off; by default 127.0.0.1:9094", false},
	{"secret-file", "cluster.secret.file", "`FILE` from 'ikada cluster secret', required unless the cluster port is on loopback", false},
	{"join", "cluster.join", "the cluster ports `A,B,C` of the brokers to form a cluster with; may be repeated", true},
}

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
	overrides := addOverrides(cmd)
	logLevel := addLogLevel(cmd, "info", "debug", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sources, err := settingSources(cmd, args, *overrides)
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

// settingSources are the file in args, the environment, and the command's flags.
func settingSources(cmd *cobra.Command, args, overrides []string) (sources config.Sources, err error) {
	if len(args) == 1 {
		sources.File = args[0]
	}
	sources.Environment = os.Environ()
	if sources.Overrides, err = parseOverrides(overrides); err != nil {
		return sources, err
	}
	return sources, addShorthands(cmd, sources.Overrides)
}

// addShorthandFlags adds the named ones, or else all.
func addShorthandFlags(cmd *cobra.Command, only ...string) {
	for _, s := range shorthands {
		if len(only) == 0 || slices.Contains(only, s.flag) {
			cmd.Flags().StringArray(s.flag, nil, s.usage+" ("+s.key+")")
		}
	}
}

func addOverrides(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("override", nil, "any broker setting, as `KEY=VALUE`; may be repeated")
}

// overrideKey takes no colon or space, after which a value may follow.
var overrideKey = regexp.MustCompile(`^\s*[\w.-]+\s*$`)

// parseOverrides quotes no malformed argument, since it may hold a password.
func parseOverrides(overrides []string) (map[string]string, error) {
	settings := map[string]string{}
	for i, override := range overrides {
		key, value, found := strings.Cut(override, "=")
		if !found || !overrideKey.MatchString(key) {
			return nil, fmt.Errorf("--override number %d must be KEY=VALUE, with = right after the key", i+1)
		}
		if key = strings.ToLower(strings.TrimSpace(key)); config.IsSecret(key) && value != "" {
			return nil, fmt.Errorf("%q is a secret, and other users can read a command line; set it in the file or the environment", key)
		}
		settings[key] = value
	}
	return settings, nil
}

// addShorthands joins the values of a repeated flag into a list, if its setting takes one. Its error
// quotes no value, since --secret-file may have been given the secret itself.
func addShorthands(cmd *cobra.Command, settings map[string]string) error {
	for _, s := range shorthands {
		if !cmd.Flags().Changed(s.flag) {
			continue
		}
		if _, twice := settings[s.key]; twice {
			return fmt.Errorf("--%s and --override %s are the same setting; give one of them", s.flag, s.key)
		}
		values, err := cmd.Flags().GetStringArray(s.flag)
		if err != nil {
			return err
		}
		if !s.list {
			if values = slices.Compact(values); len(values) > 1 {
				return fmt.Errorf("--%s takes one value, and is given more than once", s.flag)
			}
		}
		settings[s.key] = strings.Join(values, ",")
	}
	return nil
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
		return err
	}
	go started(b)
	go releaseMemoryWhenCalm(ctx)
	return supervise(ctx, b, release)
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
