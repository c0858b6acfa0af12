package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/scram"
)

// user is an entry of the file that the chart writes from its values.
type user struct {
	Name         string
	PasswordFile string
	// Removed users are deleted, with their ACLs.
	Removed bool
	ACLs    []rule
}

// Users makes the users in a file, and their ACLs, what the file says. It leaves all others alone.
func Users() *cobra.Command {
	const clusterPatience = 10 * time.Minute
	cmd := &cobra.Command{Use: "users FILE", Short: "Give users the passwords and ACLs that a JSON file lists", Args: cobra.ExactArgs(1)}
	flags := client.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		var users []user
		decoder := json.NewDecoder(file)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&users); err != nil {
			return fmt.Errorf("invalid list of users in %s: %w", args[0], err)
		}
		return client.AwaitCluster(cmd.Context(), flags, clusterPatience, func(ctx context.Context, c *client.Client) error {
			for _, u := range users {
				if err := u.apply(ctx, c, cmd.OutOrStdout()); err != nil {
					return fmt.Errorf("user %q: %w", u.Name, err)
				}
			}
			return nil
		})
	}
	return cmd
}

func (u user) apply(ctx context.Context, c *client.Client, out io.Writer) error {
	described, err := c.Admin.DescribeUserSCRAMs(ctx, u.Name)
	stored := described[u.Name]
	if !errors.Is(stored.Err, kerr.ResourceNotFound) {
		err = cmp.Or(err, stored.Err)
	}
	if err != nil {
		return err
	}
	// Both steps are repeated by the next run if this one ends between them.
	outcome := "is deleted"
	if u.Removed {
		err = u.remove(ctx, c, stored.CredInfos)
	} else {
		outcome, err = u.setPassword(ctx, c, len(stored.CredInfos))
	}
	if err != nil {
		return err
	}
	added, dropped, err := replaceACLs(ctx, c, "User:"+u.Name, u.ACLs)
	if err == nil {
		fmt.Fprintf(out, "%s %s; ACLs added: %d, deleted: %d\n", u.Name, outcome, added, dropped)
	}
	return err
}

func (u user) remove(ctx context.Context, c *client.Client, credentials []kadm.CredInfo) error {
	for _, credential := range credentials {
		results, err := c.Admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: u.Name, Mechanism: credential.Mechanism}}, nil)
		if err = cmp.Or(err, results[u.Name].Err); err != nil {
			return err
		}
	}
	return nil
}

// setPassword leaves a password that works alone, because setting it again would close the user's connections.
func (u user) setPassword(ctx context.Context, c *client.Client, storedMechanisms int) (outcome string, err error) {
	password, err := config.ReadPassword("the password", u.PasswordFile)
	if err != nil {
		return "", err
	}
	// The one that logsIn tries is set last.
	credentials := []kadm.UpsertSCRAM{
		{User: u.Name, Mechanism: kadm.ScramSha256, Iterations: scram.MinIterations, Password: password},
		{User: u.Name, Mechanism: kadm.ScramSha512, Iterations: scram.MinIterations, Password: password},
	}
	if storedMechanisms == len(credentials) {
		if err := logsIn(ctx, c, u.Name, password); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			return "keeps its password", err
		}
	}
	return "has a new password", client.SetCredentials(ctx, c, credentials...)
}

func logsIn(ctx context.Context, c *client.Client, name, password string) error {
	seeds, _ := c.OptValue(kgo.SeedBrokers).([]string)
	dial, _ := c.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	other, err := kgo.NewClient(kgo.SeedBrokers(seeds...), kgo.Dialer(dial), kgo.DisableClientMetrics(),
		kgo.SASL(clientauth.Mechanism(kadm.ScramSha512.String(), name, password)))
	if err != nil {
		return err
	}
	defer other.Close()
	_, err = client.BrokersRequest().RequestWith(ctx, other)
	return err
}
