package access

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// selection is the flags that describe ACLs. It stands for every combination of their values.
type selection struct {
	principals, hosts, operations []string
	topics, groups, transactions  []string
	cluster, prefixed             bool
}

func addSelection(cmd *cobra.Command) *selection {
	s, flags := new(selection), cmd.Flags()
	flags.StringArrayVar(&s.principals, "principal", nil, "a user's `NAME`, with or without User:, Group:NAME for a group in tokens, or * for everyone; may be repeated")
	flags.StringSliceVar(&s.hosts, "host", nil, "the `ADDRESSES` or networks that clients connect from")
	flags.StringSliceVar(&s.operations, "operation", nil,
		"`OPERATIONS` among all, read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action and idempotent-write")
	flags.StringSliceVar(&s.topics, "topic", nil, "`TOPICS`, or * for all")
	flags.StringArrayVar(&s.groups, "group", nil, "a group's `ID`, or * for all; may be repeated")
	flags.StringArrayVar(&s.transactions, "transactional-id", nil, "a transactional `ID`, or * for all; may be repeated")
	flags.BoolVar(&s.cluster, "cluster", false, "the cluster itself")
	flags.BoolVar(&s.prefixed, "prefixed", false, "take the names of topics, groups and transactional IDs as prefixes")
	return s
}

// filters returns one filter for each combination of the flags' values. A flag that was left out
// becomes ANY or nil.
func (s *selection) filters() ([]kmsg.DeleteACLsRequestFilter, error) {
	filters, err := s.resources()
	filters = vary(filters, s.principals, func(f *kmsg.DeleteACLsRequestFilter, name string) {
		user, typed := strings.CutPrefix(name, "User:")
		if f.Principal = new("User:" + user); strings.HasPrefix(name, "Group:") {
			f.Principal = &name
		} else if !typed && strings.Contains(user, ":") {
			err = fmt.Errorf("a principal is User:NAME or Group:NAME; if %q is a user's name, write User: before it", name)
		}
	})
	filters = vary(filters, s.hosts, func(f *kmsg.DeleteACLsRequestFilter, host string) { f.Host = new(strings.TrimSpace(host)) })
	filters = vary(filters, s.operations, func(f *kmsg.DeleteACLsRequestFilter, name string) {
		if f.Operation, _ = kmsg.ParseACLOperation(name); f.Operation < kmsg.ACLOperationAll {
			err = fmt.Errorf("there is no operation %q; --help lists them", name)
		}
	})
	return filters, err
}

func (s *selection) resources() (filters []kmsg.DeleteACLsRequestFilter, err error) {
	open := kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	add := func(kind kmsg.ACLResourceType, prefixed bool, names ...string) {
		for _, name := range names {
			f := open
			if f.ResourceType, f.ResourceName, f.ResourcePatternType = kind, &name, kmsg.ACLResourcePatternTypeLiteral; prefixed {
				f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
			}
			if kind == kmsg.ACLResourceTypeTopic && strings.Contains(name, "*") && (name != "*" || prefixed) {
				err = fmt.Errorf("no topic has a * in its name; for those that begin alike, write --topic %s --prefixed", strings.Trim(name, "*"))
			}
			filters = append(filters, f)
		}
	}
	for _, topic := range s.topics {
		add(kmsg.ACLResourceTypeTopic, s.prefixed, strings.TrimSpace(topic))
	}
	add(kmsg.ACLResourceTypeGroup, s.prefixed, s.groups...)
	add(kmsg.ACLResourceTypeTransactionalId, s.prefixed, s.transactions...)
	if s.prefixed && filters == nil {
		return nil, errors.New("--prefixed needs --topic, --group or --transactional-id")
	}
	if s.cluster {
		add(kmsg.ACLResourceTypeCluster, false, "kafka-cluster")
	}
	if filters == nil {
		filters = append(filters, open)
	}
	return filters, err
}

func vary[T any](items []T, values []string, set func(*T, string)) (varied []T) {
	if len(values) == 0 {
		return items
	}
	for _, item := range items {
		for _, value := range values {
			set(&item, value)
			varied = append(varied, item)
		}
	}
	return varied
}
