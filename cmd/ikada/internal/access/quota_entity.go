package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
)

// entityFlags name a user, a client ID, both, or an address.
type entityFlags struct{ cmd *cobra.Command }

// The flag --user is whom the command logs in as.
var entityFlagNames = [...]struct{ entityType, flag string }{{admin.UserEntity, "principal"}, {admin.ClientEntity, "client-id"}, {admin.AddressEntity, "ip"}}

func addEntityFlags(cmd *cobra.Command) entityFlags {
	flags := cmd.Flags()
	flags.String("principal", "", "a user's `NAME`, with or without User:; a client that has not logged in is ANONYMOUS")
	flags.Bool("default-principal", false, "each user that has no quota by name")
	flags.String("client-id", "", "a client `ID`")
	flags.Bool("default-client-id", false, "each client ID that has no quota by name")
	flags.String("ip", "", "a client's IP `ADDRESS`")
	flags.Bool("default-ip", false, "each address that has no quota of its own")
	return entityFlags{cmd}
}

func (f entityFlags) read() (e entity, err error) {
	for _, kind := range entityFlagNames {
		flag, part := f.cmd.Flag(kind.flag), kmsg.AlterClientQuotasRequestEntryEntity{Type: kind.entityType}
		name := flag.Value.String()
		if kind.entityType == admin.UserEntity {
			if strings.HasPrefix(name, "Group:") {
				return nil, fmt.Errorf("quotas are for users, and not for groups; if %q is a user's name, write User: before it", name)
			}
			name = strings.TrimPrefix(name, "User:")
		}
		switch isDefault, _ := f.cmd.Flags().GetBool("default-" + kind.flag); {
		case flag.Changed && isDefault:
			return nil, fmt.Errorf("give --%s or --default-%[1]s, not both", kind.flag)
		case name == "*" || name == "<default>":
			return nil, fmt.Errorf("%s stands for no others here; write --default-%s", name, kind.flag)
		case flag.Changed:
			part.Name = &name
		case !isDefault:
			continue
		}
		e = append(e, part)
	}
	if len(e) > 1 && e.isAddress() {
		return nil, errors.New("a quota is for an address, or for a user or client ID, but not for both")
	}
	return e, nil
}

func (f entityFlags) require() (entity, error) {
	e, err := f.read()
	if err == nil && e == nil {
		advice := "say whose quota it is, with --principal, --client-id or --ip, or with --default-principal, --default-client-id or --default-ip"
		if f.cmd.Flags().Changed("user") {
			advice += "; --user is whom this command logs in as"
		}
		return nil, errors.New(advice)
	}
	return e, err
}

type entity []kmsg.AlterClientQuotasRequestEntryEntity

func (e entity) isAddress() bool { return e[len(e)-1].Type == admin.AddressEntity }

// describe finds the entity's own quota if exactly is set, and otherwise all that include it.
func (e entity) describe(ctx context.Context, c *client.Client, exactly bool) ([]quota, error) {
	request := &kmsg.DescribeClientQuotasRequest{Strict: exactly}
	for _, part := range e {
		component := kmsg.DescribeClientQuotasRequestComponent{EntityType: part.Type, MatchType: kmsg.QuotasMatchTypeExact, Match: part.Name}
		if part.Name == nil {
			component.MatchType = kmsg.QuotasMatchTypeDefault
		}
		request.Components = append(request.Components, component)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	quotas := []quota{}
	for _, entry := range response.Entries {
		quotas = append(quotas, quotaOf(entry))
	}
	return quotas, refused(response.ErrorCode, response.ErrorMessage)
}

func (e entity) alter(ctx context.Context, c *client.Client, ops ...kmsg.AlterClientQuotasRequestEntryOp) error {
	request := &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: e, Ops: ops}}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, entry := range response.Entries {
		err = errors.Join(err, refused(entry.ErrorCode, entry.ErrorMessage))
	}
	return err
}

// unlimited returns the output for an entity that has no quota.
func (e entity) unlimited() quota {
	var entry kmsg.DescribeClientQuotasResponseEntry
	for _, part := range e {
		entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity(part))
	}
	return quotaOf(entry)
}

// setRate removes the limit for a rate of 0.
func setRate(key string, rate float64) kmsg.AlterClientQuotasRequestEntryOp {
	return kmsg.AlterClientQuotasRequestEntryOp{Key: key, Value: rate, Remove: rate == 0}
}
