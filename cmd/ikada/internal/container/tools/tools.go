// Package tools answers to the names and flags of Kafka's command-line tools, as far as compose files use them for
// health checks and for setting up. Any other flag is refused.
package tools

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// Commands returns one command for each tool.
func Commands() []*cobra.Command {
	return []*cobra.Command{topics(), configs(), apiVersions(), cluster(), quorum(), producer(), consumer()}
}

// brokerPatience is how long a tool waits for a broker that is starting. Compose files count on Kafka's tools to wait.
const brokerPatience = time.Minute

// aliases are the other names that Kafka's tools have for a connection flag.
var aliases = map[string]string{
	"broker-list": "bootstrap-server", "producer.config": "command-config", "consumer.config": "command-config",
	"reader-property": "property", "formatter-property": "property",
}

var listenerName = regexp.MustCompile(`[\w-]+://`)

type work func(ctx context.Context, c *client.Client) error

// newTool returns a tool's command, and the function with which it connects. instead is Ikada's own command.
func newTool(use, instead string) (*cobra.Command, func(work) error) {
	cmd := &cobra.Command{Use: use, Short: "A part of Kafka's tool; '" + instead + "' does more", Args: cobra.NoArgs}
	flags := client.AddFlags(cmd)
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if alias, found := aliases[name]; found {
			name = alias
		}
		return pflag.NormalizedName(name)
	})
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; this image has only the part of %s that --help shows, and '%s' for the rest", err, cmd.Name(), instead)
	})
	return cmd, func(do work) error {
		if servers := cmd.Flag("bootstrap-server").Value; strings.Contains(servers.String(), "://") {
			if err := servers.Set(listenerName.ReplaceAllString(servers.String(), "")); err != nil {
				return err
			}
		}
		return client.AwaitCluster(cmd.Context(), flags, brokerPatience, do)
	}
}

// chooseAction adds flags of which exactly one must be given. The function that it returns says which.
func chooseAction(cmd *cobra.Command, names ...string) func() string {
	for _, name := range names {
		cmd.Flags().Bool(name, false, "what to do; give one of "+strings.Join(names, ", "))
	}
	cmd.MarkFlagsOneRequired(names...)
	cmd.MarkFlagsMutuallyExclusive(names...)
	return func() (chosen string) {
		for _, name := range names {
			if cmd.Flags().Changed(name) {
				chosen = name
			}
		}
		return chosen
	}
}

// parsePairs reads arguments of the form KEY=VALUE.
func parsePairs(flag string, pairs []string) (map[string]*string, error) {
	values := map[string]*string{}
	for i, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("item %d of --%s must be KEY=VALUE", i+1, flag)
		}
		values[strings.TrimSpace(key)] = &value
	}
	return values, nil
}
