package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/scram"
)

// configItem matches an item of --add-config, whose value is in brackets if it has commas.
var configItem = regexp.MustCompile(`[^,\[]*\[[^\]]*\][^,]*|[^,]+`)

func configs() *cobra.Command {
	const instead = "ikada topic config', 'ikada user', 'ikada quota' and 'ikada cluster config"
	cmd, connect := newTool("kafka-configs", instead)
	action := chooseAction(cmd, "alter", "describe")
	kind := cmd.Flags().String("entity-type", "", "topics, or users with --alter")
	name := cmd.Flags().String("entity-name", "", "the `NAME` of the topic or user")
	topic := cmd.Flags().String("topic", "", "short for --entity-type topics --entity-name `NAME`")
	added := cmd.Flags().String("add-config", "", "`KEY=VALUE,...`; for a user, SCRAM-SHA-256=[password=...] or the same with 512")
	deleted := cmd.Flags().StringSlice("delete-config", nil, "the `KEYS` of a topic's settings to drop")
	cmd.MarkFlagsMutuallyExclusive("topic", "entity-name")
	cmd.MarkFlagsMutuallyExclusive("topic", "entity-type")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *topic != "" {
			*kind, *name = "topics", *topic
		}
		items, alter := configItem.FindAllString(*added, -1), action() == "alter"
		switch {
		case *name == "":
			return errors.New("kafka-configs needs --entity-name or --topic")
		case alter != (len(items)+len(*deleted) > 0):
			return errors.New("--alter goes with --add-config or --delete-config")
		case *kind == "topics" && alter:
			return connect(func(ctx context.Context, c *client.Client) error { return alterTopic(ctx, c, *name, items, *deleted) })
		case *kind == "topics":
			return connect(func(ctx context.Context, c *client.Client) error {
				overrides, err := topicOverrides(ctx, c, *name)
				for _, override := range overrides {
					fmt.Fprintln(cmd.OutOrStdout(), override)
				}
				return err
			})
		case *kind == "users" && alter && len(*deleted) == 0:
			return connect(func(ctx context.Context, c *client.Client) error { return addCredentials(ctx, c, *name, items) })
		}
		return fmt.Errorf("this image's kafka-configs handles only topics' settings and new passwords; use '%s'", instead)
	}
	return cmd
}

func alterTopic(ctx context.Context, c *client.Client, topic string, added, deleted []string) error {
	values, err := parsePairs("add-config", added)
	if err != nil {
		return err
	}
	var changes []kadm.AlterConfig
	for key, value := range values {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: new(strings.Trim(*value, "[] "))})
	}
	for _, key := range deleted {
		changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
	}
	results, err := c.Admin.AlterTopicConfigs(ctx, changes, topic)
	for _, result := range results {
		err = cmp.Or(err, operations.BrokerError(result.Err, result.ErrMessage))
	}
	return err
}

func addCredentials(ctx context.Context, c *client.Client, user string, items []string) error {
	var credentials []kadm.UpsertSCRAM
	for _, item := range items {
		credential, err := ParseCredential(item)
		if err != nil {
			return err
		}
		credential.User = user
		credentials = append(credentials, credential)
	}
	return client.SetCredentials(ctx, c, credentials...)
}

var (
	credentialPattern = regexp.MustCompile(`^\s*SCRAM-SHA-(256|512)=\[(.+)\]\s*$`)
	errCredential     = errors.New("a credential must be SCRAM-SHA-256=[password=PASSWORD] or the same with 512, and may also have name and iterations")
)

// ParseCredential reads MECHANISM=[name=NAME,password=PASSWORD,iterations=N]. Its error quotes nothing.
func ParseCredential(text string) (kadm.UpsertSCRAM, error) {
	credential := kadm.UpsertSCRAM{Mechanism: kadm.ScramSha256, Iterations: scram.MinIterations}
	parts := credentialPattern.FindStringSubmatch(text)
	if parts == nil {
		return credential, errCredential
	}
	if parts[1] == "512" {
		credential.Mechanism = kadm.ScramSha512
	}
	for option := range strings.SplitSeq(parts[2], ",") {
		key, value, _ := strings.Cut(option, "=")
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		switch number, err := strconv.ParseInt(value, 10, 32); {
		case key == "name":
			credential.User = value
		case key == "password":
			credential.Password = value
		case key == "iterations" && err == nil:
			credential.Iterations = int32(number)
		default:
			return credential, errCredential
		}
	}
	if credential.Password == "" {
		return credential, errCredential
	}
	return credential, nil
}
