package access

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// Selection describes ACLs. It stands for every combination of a principal, a host, an operation and a resource.
type Selection struct {
	Principals       []string `json:"principals" doc:"Users' names, with or without User:, Group:NAME for a group in tokens, or * for everyone."`
	Hosts            []string `json:"hosts,omitempty" minItems:"1" doc:"The addresses or networks that clients connect from. Without it, every host."`
	Operations       []string `json:"operations" doc:"Among all, read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action and idempotent-write."`
	Topics           []string `json:"topics,omitempty" doc:"Names, or * for all."`
	Groups           []string `json:"groups,omitempty"`
	TransactionalIDs []string `json:"transactional_ids,omitempty"`
	Cluster          bool     `json:"cluster,omitempty" doc:"Adds the cluster itself to the resources."`
	Prefixed         bool     `json:"prefixed,omitempty" doc:"Takes the names of topics, groups and transactional IDs as prefixes."`
}

// Filter is one combination of a Selection. What that leaves out is ANY or nil.
type Filter = kmsg.DeleteACLsRequestFilter

// These bound a Selection, of which a short one can stand for billions of combinations, each with its own copy of the names.
const (
	maxCombinations  = 10_000
	maxCombinedBytes = 6 << 20
)

// Filters returns the combinations.
func (s Selection) Filters(spell Spelling) ([]Filter, error) {
	filters, err := s.resources(spell)
	combinations := float64(len(filters))
	for _, values := range [][]string{s.Principals, s.Hosts, s.Operations} {
		combinations *= float64(max(len(values), 1))
	}
	if combinations > maxCombinations {
		return nil, operations.Invalid("the principals, hosts, operations and resources make %.0f combinations, and the limit is %d", combinations, maxCombinations)
	}
	resources := slices.Concat(s.Topics, s.Groups, s.TransactionalIDs)
	each := meanLength(s.Principals) + meanLength(s.Hosts) + meanLength(s.Operations) + meanLength(resources)
	if size := combinations * each; size > maxCombinedBytes {
		return nil, operations.Invalid("the names in the %.0f combinations have %.0f bytes together, and the limit is %d", combinations, size, maxCombinedBytes)
	}
	filters = vary(filters, s.Principals, func(f *Filter, name string) {
		user, typed := strings.CutPrefix(name, "User:")
		if f.Principal = new("User:" + user); strings.HasPrefix(name, "Group:") {
			f.Principal = &name
		} else if !typed && strings.Contains(user, ":") {
			err = operations.Invalid("a principal is User:NAME or Group:NAME; if %.300q is a user's name, write User: before it", name)
		}
	})
	filters = vary(filters, s.Hosts, func(f *Filter, host string) { f.Host = new(strings.TrimSpace(host)) })
	filters = vary(filters, s.Operations, func(f *Filter, name string) {
		if f.Operation, _ = kmsg.ParseACLOperation(name); f.Operation < kmsg.ACLOperationAll {
			err = operations.Invalid("there is no operation %.100q; there are %s", name, OperationNames)
		}
	})
	return filters, err
}

func meanLength(names []string) (mean float64) {
	for _, name := range names {
		mean += float64(len(name)) / float64(len(names))
	}
	return mean
}

// OperationNames lists what an ACL can allow or deny.
const OperationNames = "all, read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action and idempotent-write"

func (s Selection) resources(spell Spelling) (filters []Filter, err error) {
	open := Filter{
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
				err = operations.Invalid("no topic has a * in its name; for those that begin alike, write %.300q and add %s", strings.Trim(name, "*"), spell("prefixed"))
			}
			filters = append(filters, f)
		}
	}
	for _, topic := range s.Topics {
		add(kmsg.ACLResourceTypeTopic, s.Prefixed, strings.TrimSpace(topic))
	}
	add(kmsg.ACLResourceTypeGroup, s.Prefixed, s.Groups...)
	add(kmsg.ACLResourceTypeTransactionalId, s.Prefixed, s.TransactionalIDs...)
	if s.Prefixed && filters == nil {
		return nil, operations.Invalid("%s needs %s, %s or %s", spell("prefixed"), spell("topics"), spell("groups"), spell("transactional_ids"))
	}
	if s.Cluster {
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
