//go:build compat

package differential_test

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	quotaEntity = []kmsg.AlterClientQuotasRequestEntryEntity
	quotaOp     = kmsg.AlterClientQuotasRequestEntryOp
	quotaMatch  = kmsg.DescribeClientQuotasRequestComponent
)

const userType, clientType = "user", "client-id"

var produceLimit = quotaOp{Key: "producer_byte_rate", Value: 1000}

func alterQuota(entity quotaEntity, ops ...quotaOp) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: entity, Ops: ops}}}
}

func alterClientQuotas(s *caseRun) {
	ann := quotaEntity{{Type: userType, Name: new(s.named("ann"))}}
	rate := func(value float64) quotaOp { return quotaOp{Key: "consumer_byte_rate", Value: value} }
	s.check("set", alterQuota(ann, produceLimit, rate(5)))
	s.check("remove", alterQuota(ann, quotaOp{Key: produceLimit.Key, Remove: true}))
	s.check("remove again", alterQuota(ann, quotaOp{Key: produceLimit.Key, Remove: true}))
	s.check("nothing", alterQuota(ann))
	s.check("validate only", with(alterQuota(ann, produceLimit), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }))
	s.check("no entity", alterQuota(quotaEntity{}, produceLimit))
	s.check("empty name", alterQuota(quotaEntity{{Type: userType, Name: new("")}}, produceLimit))
	s.check("unknown type", alterQuota(quotaEntity{{Type: "team", Name: new("a")}}, produceLimit))
	s.check("unknown key", alterQuota(ann, quotaOp{Key: "speed", Value: 1}))
	s.check("repeated key", alterQuota(ann, produceLimit, produceLimit))
	s.check("zero", alterQuota(ann, rate(0)))
	s.check("negative", alterQuota(ann, rate(-1)))
	s.check("fraction", alterQuota(ann, rate(1.5)))
	s.check("too large", alterQuota(ann, rate(1e19)))
	s.check("largest", alterQuota(ann, rate(1<<63-1)))
	s.check("quota that Ikada lacks", alterQuota(ann, quotaOp{Key: "request_percentage", Value: 50}))
}

func describeClientQuotas(s *caseRun) {
	ann, app := s.named("ann"), s.named("app")
	exactly := func(entityType, name string) quotaMatch { return quotaMatch{EntityType: entityType, Match: &name} }
	byDefault, anyClient := quotaMatch{EntityType: clientType, MatchType: kmsg.QuotasMatchTypeDefault}, quotaMatch{EntityType: clientType, MatchType: kmsg.QuotasMatchTypeAny}
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}}, produceLimit))
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}, {Type: clientType}}, quotaOp{Key: "consumer_byte_rate", Value: 7}))
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}, {Type: clientType, Name: &app}}, quotaOp{Key: "consumer_byte_rate", Value: 8}))
	s.until(&kmsg.DescribeClientQuotasRequest{Components: []quotaMatch{exactly(userType, ann)}},
		func(r kmsg.Response) bool { return len(r.(*kmsg.DescribeClientQuotasResponse).Entries) == 3 })
	check := func(label string, strict bool, components ...quotaMatch) {
		response := s.do(&kmsg.DescribeClientQuotasRequest{Components: components, Strict: strict}).(*kmsg.DescribeClientQuotasResponse)
		// Entries have no name to be told apart by.
		slices.SortFunc(response.Entries, func(a, b kmsg.DescribeClientQuotasResponseEntry) int {
			return cmp.Compare(a.Values[0].Value, b.Values[0].Value)
		})
		s.note(label, response)
	}
	check("a user", false, exactly(userType, ann))
	check("a user alone", true, exactly(userType, ann))
	check("a client ID", false, exactly(clientType, app))
	check("a client ID alone", true, exactly(clientType, app))
	check("the default client ID", true, exactly(userType, ann), byDefault)
	check("any client ID", false, exactly(userType, ann), anyClient)
	check("nobody", true)
	check("addresses", false, quotaMatch{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny})
	check("an address and a user", false, exactly("ip", "127.0.0.1"), exactly(userType, ann))
	check("unknown type", false, exactly("team", "a"))
	check("no type", false, exactly("", "a"))
	check("repeated type", false, exactly(userType, ann), exactly(userType, ann))
	check("exact without a name", false, quotaMatch{EntityType: userType})
	check("default with a name", false, quotaMatch{EntityType: userType, MatchType: kmsg.QuotasMatchTypeDefault, Match: &ann})
	check("unknown match", false, quotaMatch{EntityType: userType, MatchType: 9})
}
