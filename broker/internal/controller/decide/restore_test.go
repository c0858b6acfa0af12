package decide

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) restoreSettings(records ...metadata.Record) error {
	return f.Run(func(d *Draft) error {
		_, err := RestoreSettings(d, records)
		return err
	})
}

func accessListOf(pattern metadata.ResourcePattern, entries ...metadata.ACLEntry) metadata.Record {
	return metadata.Record{AccessList: &metadata.AccessList{Pattern: pattern, Entries: entries}}
}

func TestRestoredACLsAreAddedToThePresentOnes(t *testing.T) {
	f := newFixtureAt(t, 3, 1)
	present, restored := readACL("orders"), readACL("orders")
	restored.Rule.Principal = "User:restored"
	_, err := CreateACLs(f.Draft, []auth.ACL{present})
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, f.restoreSettings(accessListOf(restored.Pattern, restored.Rule)))
		require.ElementsMatch(t, []metadata.ACLEntry{present.Rule, restored.Rule}, f.image.AccessList(present.Pattern).Entries)
	}
}

func TestARestoreKeepsToTheClustersLimits(t *testing.T) {
	var users, quotas []metadata.Record
	for i := range maxUsers + 1 {
		users = append(users, metadata.Record{User: &metadata.User{Name: fmt.Sprintf("%06d", i), Credentials: make([]metadata.Credential, 1)}})
	}
	for i := range maxQuotas + 1 {
		entity := metadata.QuotaEntity{User: metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: fmt.Sprintf("%06d", i)}}
		quotas = append(quotas, metadata.Record{Quota: &metadata.Quota{Entity: entity, Produce: 1}})
	}
	entries := make([]metadata.ACLEntry, maxACLs+1)
	for i := range entries {
		entries[i].Principal = fmt.Sprintf("User:%06d", i)
	}
	for kind, records := range map[string][]metadata.Record{"users": users, "quotas": quotas, "ACLs": {accessListOf(readACL("orders").Pattern, entries...)}} {
		err := newFixtureAt(t, 3, 1).restoreSettings(records...)
		require.ErrorIs(t, err, kerr.PolicyViolation, kind)
		require.ErrorContains(t, err, kind+", and its limit is")
	}
}
