package link

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// surveyQuotas returns the quotas that the link copies, or nil if it copies none or cannot read them.
func (s *survey) surveyQuotas(ctx context.Context) (*[]metadata.Quota, error) {
	if s.link.SkipQuotas {
		return nil, nil
	}
	if served, err := s.source.serves(ctx, kmsg.DescribeClientQuotas); err != nil {
		return nil, err
	} else if !served {
		s.leaveOut("quotas: Kafka gives them out from version 2.6 on")
		return nil, nil
	}
	response, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, s.source)
	if err != nil {
		return nil, s.source.explain(err)
	}
	if response.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		s.leaveOut("quotas: the link's user lacks DescribeConfigs on the source's cluster")
		return nil, nil
	} else if response.ErrorCode != 0 {
		return nil, fmt.Errorf("the source's quotas cannot be read: %w", kerr.ErrorForCode(response.ErrorCode))
	}
	quotas, seen := []metadata.Quota{}, map[metadata.QuotaEntity]bool{}
	for _, entry := range response.Entries {
		switch limits := s.readQuota(entry); {
		case limits == metadata.Quota{Entity: limits.Entity}:
		case seen[limits.Entity]: // Kafka tells the spellings of an address apart.
			s.leaveOut("a second quota of %s", describeEntity(limits.Entity))
		default:
			quotas, seen[limits.Entity] = append(quotas, limits), true
		}
	}
	return &quotas, nil
}

// readQuota converts one of the source's quotas, and leaves out the limits that this cluster would refuse.
func (s *survey) readQuota(entry kmsg.DescribeClientQuotasResponseEntry) metadata.Quota {
	var parts []kmsg.AlterClientQuotasRequestEntryEntity
	var names []string
	for _, part := range entry.Entity {
		parts = append(parts, kmsg.AlterClientQuotasRequestEntryEntity(part))
		names = append(names, fmt.Sprintf("%.20s %.200q", part.Type, *cmp.Or(part.Name, new("<default>"))))
	}
	entity, refusal := quota.ReadEntity(parts)
	change := decide.QuotaChange{Entity: entity}
	for _, value := range entry.Values {
		if value.Key == admin.ProduceRate || value.Key == admin.FetchRate {
			value.Value = math.Trunc(value.Value) // Kafka with ZooKeeper may have a fraction.
		}
		err := refusal
		if err == nil {
			err = quota.AddOp(&change, kmsg.AlterClientQuotasRequestEntryOp{Key: value.Key, Value: value.Value})
		}
		if err != nil {
			s.leaveOut("the quota %.100s=%v of %s: %v", value.Key, value.Value, strings.Join(names, " and "), err)
		}
	}
	return change.Applied(metadata.Quota{})
}

func describeEntity(entity metadata.QuotaEntity) string {
	var parts []string
	for i, selector := range []metadata.QuotaSelector{entity.User, entity.Client, entity.Address} {
		switch kind := []string{admin.UserEntity, admin.ClientEntity, admin.AddressEntity}[i]; selector.Scope {
		case metadata.ScopeDefault:
			parts = append(parts, "the default "+kind)
		case metadata.ScopeNamed:
			parts = append(parts, fmt.Sprintf("%s %.200q", kind, selector.Name))
		}
	}
	return strings.Join(parts, " and ")
}
