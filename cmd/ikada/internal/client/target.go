package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Target is the cluster that a command has reached.
type Target struct {
	// Context is empty if none applies.
	Context string
	// Address is the bootstrap server that has answered.
	Address   string
	ClusterID string
}

func (t Target) String() string {
	text := fmt.Sprintf("cluster %s at %s", cmp.Or(t.ClusterID, "without an ID"), t.Address)
	if t.Context != "" {
		text = fmt.Sprintf("context %q, %s", t.Context, text)
	}
	return text
}

// otherClusterError says that a context's address leads to another cluster than its own.
type otherClusterError struct{ error }

// identify records which cluster has answered at a seed, and refuses it if another is expected.
func (c *Client) identify(seed string, response *kmsg.MetadataResponse) error {
	c.Target = Target{c.connection.choice.Name, seed, *cmp.Or(response.ClusterID, new(""))}
	switch expected := c.connection.clusterID; {
	case expected == "" || expected == c.Target.ClusterID:
		return nil
	case c.Target.Context == "":
		return fmt.Errorf("%s belonged to cluster %s a moment ago, and now belongs to cluster %s; nothing was done", seed, expected, c.Target.ClusterID)
	default:
		return otherClusterError{fmt.Errorf("context %q is for cluster %s, but %s belongs to cluster %s; nothing was done\n"+
			"if that cluster is the right one, run 'ikada context set %s' again with its flags and --cluster-id=%[4]s",
			c.Target.Context, expected, seed, c.Target.ClusterID, c.Target.Context)}
	}
}

// keepToTarget drops the seeds that have not been identified, because the Kafka client would use any of them. It then
// has the client learn the cluster's brokers, which take their place.
func (c *Client) keepToTarget(ctx context.Context) error {
	c.seeds = []string{c.Target.Address}
	if err := c.UpdateSeedBrokers(c.seeds...); err != nil {
		return err
	}
	response, err := BrokersRequest().RequestWith(ctx, c)
	if err != nil {
		return err
	}
	return c.identify(c.Target.Address, response)
}

// Expect has every later Run refuse any cluster but the one that an earlier Run has reached.
func (f *Flags) Expect(t Target) { f.resolved.clusterID = t.ClusterID }

// ImplicitContext returns the name and the addresses of the context that applies, if no flag or variable has named it.
func (f *Flags) ImplicitContext() (name, addresses string) {
	if conn, err := f.connection(); err == nil && conn.choice.Implicit {
		return conn.choice.Name, strings.Join(conn.seeds, ",")
	}
	return "", ""
}

// bootstrapValue is the value of -b. It leads from a command back to its Flags.
type bootstrapValue struct {
	pflag.Value
	flags *Flags
}

// FlagsOf returns the connection flags of a command, or nil if it has none. It must be called before
// arguments.Guard, which wraps the flags' values.
func FlagsOf(cmd *cobra.Command) *Flags {
	for ; cmd != nil; cmd = cmd.Parent() {
		if flag := cmd.PersistentFlags().Lookup(bootstrapFlag); flag != nil {
			return flag.Value.(bootstrapValue).flags
		}
	}
	return nil
}

// ShareWith has other, which are the same flags parsed again, connect exactly as f does.
func (f *Flags) ShareWith(other *Flags) { other.resolved, other.unresolved = f.connection() }
