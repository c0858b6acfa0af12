package server

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/internal/config"
)

// This file turns the flags and the argument of a command into the sources of a broker's settings.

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

// SourcesFunc takes a command's arguments, which may name a file. It returns that file, the environment and the flags.
type SourcesFunc func(args []string) (config.Sources, error)

// AddSources gives cmd the flag --override.
func AddSources(cmd *cobra.Command) SourcesFunc {
	overrides := addOverrides(cmd)
	return func(args []string) (sources config.Sources, err error) {
		if len(args) == 1 {
			sources.File = args[0]
		}
		sources.Environment = os.Environ()
		if sources.Overrides, err = parseOverrides(*overrides); err != nil {
			return sources, err
		}
		return sources, addShorthands(cmd, sources.Overrides)
	}
}

func (f SourcesFunc) load(args []string) (*config.Settings, error) {
	sources, err := f(args)
	if err != nil {
		return nil, err
	}
	return config.Load(sources)
}
