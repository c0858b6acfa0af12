package controller

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const (
	maxACLs = 200_000
	// maxPatternBytes bounds the principals and hosts of one pattern, whose rules are one record.
	maxPatternBytes = 16 << 20
)

var (
	createACLsOp = define("create-acls", everyBroker, createACLs)
	deleteACLsOp = define("delete-acls", everyBroker, deleteACLs)
)

// CreateACLs adds all of them or none. One that exists already is no error.
func (c *Client) CreateACLs(ctx context.Context, acls []auth.ACL) error {
	_, err := createACLsOp.call(ctx, c, acls)
	return err
}

// DeleteACLs removes those of them that exist.
func (c *Client) DeleteACLs(ctx context.Context, acls []auth.ACL) error {
	_, err := deleteACLsOp.call(ctx, c, acls)
	return err
}

func createACLs(d *draft, acls []auth.ACL) (none, error) {
	d.reviseRules(acls, func(present, named []metadata.Rule) []metadata.Rule {
		return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(present, named)), metadata.Rule.Compare))
	})
	if count := d.image.RuleCount(); count > maxACLs {
		return none{}, kafkaerr.New(kerr.PolicyViolation, "the cluster would have %d ACLs, and its limit is %d", count, maxACLs)
	}
	checked := map[metadata.Pattern]bool{}
	for _, acl := range acls {
		if !checked[acl.Pattern] && textBytes(d.image.AccessList(acl.Pattern)) > maxPatternBytes {
			return none{}, kafkaerr.New(kerr.PolicyViolation, "the principals and hosts of one pattern would have over %d bytes", maxPatternBytes)
		}
		checked[acl.Pattern] = true
	}
	return none{}, nil
}

func textBytes(list *metadata.AccessList) (size int) {
	for _, rule := range list.Rules {
		size += len(rule.Principal) + len(rule.Host)
	}
	return size
}

func deleteACLs(d *draft, acls []auth.ACL) (none, error) {
	d.reviseRules(acls, func(present, named []metadata.Rule) []metadata.Rule {
		slices.SortFunc(named, metadata.Rule.Compare)
		return slices.DeleteFunc(slices.Clone(present), func(rule metadata.Rule) bool {
			_, doomed := slices.BinarySearchFunc(named, rule, metadata.Rule.Compare)
			return doomed
		})
	})
	return none{}, nil
}

// reviseRules writes each pattern's list once, however many of the ACLs belong to it.
func (d *draft) reviseRules(acls []auth.ACL, revise func(present, named []metadata.Rule) []metadata.Rule) {
	named := map[metadata.Pattern][]metadata.Rule{}
	for _, acl := range acls {
		named[acl.Pattern] = append(named[acl.Pattern], acl.Rule)
	}
	var records []metadata.Record
	for _, pattern := range slices.SortedFunc(maps.Keys(named), metadata.Pattern.Compare) {
		var present []metadata.Rule
		if list := d.image.AccessList(pattern); list != nil {
			present = list.Rules
		}
		if rules := revise(present, named[pattern]); !slices.Equal(rules, present) {
			records = append(records, metadata.Record{AccessList: &metadata.AccessList{Pattern: pattern, Rules: rules}})
		}
	}
	d.write(records...)
}
