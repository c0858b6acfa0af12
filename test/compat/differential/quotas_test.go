//go:build compat

package differential_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	quotaEntity = []kmsg.AlterClientQuotasRequestEntryEntity
	quotaOp     = kmsg.AlterClientQuotasRequestEntryOp
	quotaMatch  = kmsg.DescribeClientQuotasRequestComponent
)

const userType, clientType, addressType = "user", "client-id", "ip"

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
	for _, key := range []string{"request_percentage", "controller_mutation_rate"} {
		for _, value := range []float64{50, 0.25, 1e300, 0, -1} {
			s.check(fmt.Sprint(key, "=", value), alterQuota(ann, quotaOp{Key: key, Value: value}))
		}
		s.check(key+" removed", alterQuota(ann, quotaOp{Key: key, Remove: true}))
		s.check(key+" that is not a number", validating(alterQuota(ann, quotaOp{Key: key, Value: math.NaN()})))
		s.check(key+" that is infinite", validating(alterQuota(ann, quotaOp{Key: key, Value: math.Inf(1)})))
	}
}

func validating(request *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasRequest {
	request.ValidateOnly = true
	return request
}

func connectionLimit(rate float64) quotaOp {
	return quotaOp{Key: "connection_creation_rate", Value: rate}
}

// alterAddressQuotas only validates, because the other cases share the brokers and list these quotas.
func alterAddressQuotas(s *caseRun) {
	address := func(name string) quotaEntity { return quotaEntity{{Type: addressType, Name: &name}} }
	check := func(label string, entity quotaEntity, ops ...quotaOp) {
		s.check(label, validating(alterQuota(entity, ops...)))
	}
	for _, rate := range []float64{1, math.MaxInt32, math.MaxInt32 + 1, 1.5, 0, -1} {
		check(fmt.Sprint("rate ", rate), address("192.0.2.1"), connectionLimit(rate))
	}
	check("remove", address("192.0.2.1"), quotaOp{Key: "connection_creation_rate", Remove: true})
	check("default", quotaEntity{{Type: addressType}}, connectionLimit(1))
	check("IPv6", address("2001:DB8:0::1"), connectionLimit(1))
	check("empty", address(""), connectionLimit(1))
	check("garbled", address("[::1"), connectionLimit(1))
	check("host name", address("localhost"), connectionLimit(1))
	check("with a user", append(address("192.0.2.1"), quotaEntity{{Type: userType}}...), connectionLimit(1))
	check("with a client ID", append(address("192.0.2.1"), quotaEntity{{Type: clientType}}...), produceLimit)
	check("bytes of an address", address("192.0.2.1"), produceLimit)
	check("connections of a user", quotaEntity{{Type: userType}}, connectionLimit(1))
}

// mutateOverQuota uses up a quota of its own client ID, and then asks for more.
func mutateOverQuota(s *caseRun) {
	if s.api == kmsg.CreateTopics && s.version < 2 {
		return // These versions have no throttle time.
	}
	slow := *s
	slow.clientID = s.named("slow")
	client := quotaEntity{{Type: clientType, Name: &slow.clientID}}
	s.must(createRequest(sized(s.named("old"), 1, 1)))
	s.must(alterQuota(client, quotaOp{Key: "controller_mutation_rate", Value: 0.001}))
	// A throttled connection is not read again, and the time itself depends on the moment.
	ask := func(request kmsg.Request) kmsg.Response {
		defer delete(s.idle, s.broker)
		response := slow.do(request)
		millis, _ := response.(kmsg.ThrottleResponse).Throttle()
		response.(kmsg.SetThrottleResponse).SetThrottle(min(millis, 1))
		return response
	}
	for i := 0; ; i++ {
		if millis, _ := ask(createRequest(sized(s.named(fmt.Sprint("t", i)), 1, 1))).(kmsg.ThrottleResponse).Throttle(); millis > 0 {
			break
		}
		require.Less(s.t, i, 100, "%s never throttles", s.system.System)
	}
	check := func(label string, request kmsg.Request) {
		if request.Key() == s.api.Int16() {
			response := ask(request)
			if created, ok := response.(*kmsg.CreateTopicsResponse); ok {
				created.Topics[0].Configs = nil
			}
			s.note(label, response)
		}
	}
	check("over the quota", createRequest(sized(s.named("new"), 1, 1)))
	check("over the quota", &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.named("old"), Count: 2}}})
	check("over the quota", &kmsg.DeleteTopicsRequest{
		TimeoutMillis: 60_000, TopicNames: []string{s.named("old")}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new(s.named("old"))}},
	})
}

func describeClientQuotas(s *caseRun) {
	ann, app := s.named("ann"), s.named("app")
	exactly := func(entityType, name string) quotaMatch { return quotaMatch{EntityType: entityType, Match: &name} }
	byDefault, anyClient := quotaMatch{EntityType: clientType, MatchType: kmsg.QuotasMatchTypeDefault}, quotaMatch{EntityType: clientType, MatchType: kmsg.QuotasMatchTypeAny}
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}}, produceLimit))
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}, {Type: clientType}}, quotaOp{Key: "consumer_byte_rate", Value: 7}))
	s.must(alterQuota(quotaEntity{{Type: userType, Name: &ann}, {Type: clientType, Name: &app}}, quotaOp{Key: "consumer_byte_rate", Value: 8}))
	s.must(alterQuota(quotaEntity{{Type: addressType, Name: new("192.0.2.7")}}, connectionLimit(9)))
	s.must(alterQuota(quotaEntity{{Type: userType, Name: new(s.named("bob"))}}, quotaOp{Key: "request_percentage", Value: 12.5}, quotaOp{Key: "controller_mutation_rate", Value: 0.1}))
	s.until(&kmsg.DescribeClientQuotasRequest{Components: []quotaMatch{exactly(userType, s.named("bob"))}},
		func(r kmsg.Response) bool {
			entries := r.(*kmsg.DescribeClientQuotasResponse).Entries
			return len(entries) == 1 && len(entries[0].Values) == 2
		})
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
	check("fractions", true, exactly(userType, s.named("bob")))
	check("an address", true, exactly(addressType, "192.0.2.7"))
	check("the default address", true, quotaMatch{EntityType: addressType, MatchType: kmsg.QuotasMatchTypeDefault})
	check("addresses", false, quotaMatch{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny})
	check("an address and a user", false, exactly("ip", "127.0.0.1"), exactly(userType, ann))
	check("unknown type", false, exactly("team", "a"))
	check("no type", false, exactly("", "a"))
	check("repeated type", false, exactly(userType, ann), exactly(userType, ann))
	check("exact without a name", false, quotaMatch{EntityType: userType})
	check("default with a name", false, quotaMatch{EntityType: userType, MatchType: kmsg.QuotasMatchTypeDefault, Match: &ann})
	check("unknown match", false, quotaMatch{EntityType: userType, MatchType: 9})
}
