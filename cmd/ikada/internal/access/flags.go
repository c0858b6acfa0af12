package access

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/internal/operations/access"
)

// renamedFlags has the flags whose names differ from the JSON fields that they fill. The flag --user is whom a command logs in as.
var renamedFlags = map[string]string{
	"user": "principal", "default_user": "default-principal", "topics": "topic", "groups": "group", "transactional_ids": "transactional-id",
}

// asFlag is the access.Spelling of the commands.
func asFlag(field string) string {
	return "--" + cmp.Or(renamedFlags[field], strings.ReplaceAll(field, "_", "-"))
}

func addSelectionFlags(cmd *cobra.Command) *access.Selection {
	s, flags := new(access.Selection), cmd.Flags()
	flags.StringArrayVar(&s.Principals, "principal", nil, "a user's `NAME`, with or without User:, Group:NAME for a group in tokens, or * for everyone; may be repeated")
	flags.StringSliceVar(&s.Hosts, "host", nil, "the `ADDRESSES` or networks that clients connect from")
	flags.StringSliceVar(&s.Operations, "operation", nil, "`OPERATIONS` among "+access.OperationNames)
	flags.StringSliceVar(&s.Topics, "topic", nil, "`TOPICS`, or * for all")
	flags.StringArrayVar(&s.Groups, "group", nil, "a group's `ID`, or * for all; may be repeated")
	flags.StringArrayVar(&s.TransactionalIDs, "transactional-id", nil, "a transactional `ID`, or * for all; may be repeated")
	flags.BoolVar(&s.Cluster, "cluster", false, "the cluster itself")
	flags.BoolVar(&s.Prefixed, "prefixed", false, "take the names of topics, groups and transactional IDs as prefixes")
	return s
}

func addEntityFlags(cmd *cobra.Command) *access.EntityNames {
	w, flags := new(access.EntityNames), cmd.Flags()
	flags.StringVar(&w.User, "principal", "", "a user's `NAME`, with or without User:; a client that has not logged in is ANONYMOUS")
	flags.BoolVar(&w.DefaultUser, "default-principal", false, "each user that has no quota by name")
	flags.StringVar(&w.ClientID, "client-id", "", "a client `ID`")
	flags.BoolVar(&w.DefaultClientID, "default-client-id", false, "each client ID that has no quota by name")
	flags.StringVar(&w.IP, "ip", "", "a client's IP `ADDRESS`")
	flags.BoolVar(&w.DefaultIP, "default-ip", false, "each address that has no quota of its own")
	return w
}

func requireEntity(cmd *cobra.Command, whose *access.EntityNames) (access.Entity, error) {
	entity, err := whose.RequireEntity(asFlag)
	if *whose == (access.EntityNames{}) && cmd.Flags().Changed("user") {
		err = fmt.Errorf("%w; --user is whom this command logs in as", err)
	}
	return entity, err
}

func addLimitFlags(cmd *cobra.Command) *access.Limits {
	l, flags := new(access.Limits), cmd.Flags()
	flags.StringVar(&l.Produce, "produce", "", "the maximum `rate` to produce at, in bytes per second, such as 10MB, or none")
	flags.StringVar(&l.Fetch, "fetch", "", "the maximum `rate` to fetch at, in bytes per second")
	flags.StringVar(&l.Request, "request", "", "the maximum time spent on requests, in `percent` of one core")
	flags.StringVar(&l.Mutations, "mutations", "", "the maximum `number` of partitions to create or delete per second")
	flags.StringVar(&l.Connections, "connections", "", "the maximum `number` of new connections per second of an address")
	return l
}
