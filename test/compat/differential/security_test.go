//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

func saslHandshakeWithoutSASL(s *caseRun) {
	s.check("on a listener without SASL", &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
}

func saslAuthenticateWithoutSASL(s *caseRun) {
	s.check("on a listener without SASL", &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00a\x00b")})
}

const literal, prefixed, matching = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed, kmsg.ACLResourcePatternTypeMatch

func (s *caseRun) acl(name string, pattern kmsg.ACLResourcePatternType) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: s.named(name), ResourcePatternType: pattern,
		Principal: "User:" + s.named("alice"), Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func (s *caseRun) aclFilter(name *string, pattern kmsg.ACLResourcePatternType) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourceName: name, ResourcePatternType: pattern,
		Principal: new("User:" + s.named("alice")), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// threeACLs creates three ACLs, and returns once the case's broker knows them.
func (s *caseRun) threeACLs() {
	s.must(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{s.acl("orders", literal), s.acl("ord", prefixed), s.acl("other", literal)}})
	s.until(s.aclFilter(new(s.named("other")), literal), func(r kmsg.Response) bool { return len(r.(*kmsg.DescribeACLsResponse).Resources) > 0 })
}

func createACLs(s *caseRun) {
	check := func(label string, change func(*kmsg.CreateACLsRequestCreation)) {
		s.check(label, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{*with(new(s.acl("orders", literal)), change)}})
	}
	check("new", func(*kmsg.CreateACLsRequestCreation) {})
	check("repeated", func(*kmsg.CreateACLsRequestCreation) {})
	check("no name", func(c *kmsg.CreateACLsRequestCreation) { c.ResourceName = "" })
	check("another cluster", func(c *kmsg.CreateACLsRequestCreation) { c.ResourceType = kmsg.ACLResourceTypeCluster })
	check("principal without a type", func(c *kmsg.CreateACLsRequestCreation) { c.Principal = "alice" })
	check("ACL that cannot apply", func(c *kmsg.CreateACLsRequestCreation) { c.Host = "laptop" })
	check("ACL that cannot apply", func(c *kmsg.CreateACLsRequestCreation) { c.Principal = "Team:staff" })
}

func describeACLs(s *caseRun) {
	s.threeACLs()
	for _, pattern := range []kmsg.ACLResourcePatternType{kmsg.ACLResourcePatternTypeAny, matching, literal, prefixed} {
		for _, name := range []*string{nil, new(s.named("orders")), new(s.named("ord"))} {
			s.check(pattern.String(), s.aclFilter(name, pattern))
		}
	}
	s.check("denials", with(s.aclFilter(nil, literal), func(r *kmsg.DescribeACLsRequest) { r.PermissionType = kmsg.ACLPermissionTypeDeny }))
}

func deleteACLs(s *caseRun) {
	s.threeACLs()
	for _, label := range []string{"matching", "none left"} {
		f := s.aclFilter(new(s.named("orders")), matching)
		s.check(label, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
			Principal: f.Principal, Operation: f.Operation, PermissionType: f.PermissionType,
		}}})
	}
}

type (
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

func (s *caseRun) credential(change func(*upsertion)) upsertion {
	return *with(&upsertion{Name: s.named("alice"), Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: make([]byte, 32)}, change)
}

func alterUsers(s *caseRun) {
	set := func(label string, upsertions ...upsertion) {
		s.check(label, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: upsertions})
	}
	valid := s.credential(func(*upsertion) {})
	set("new", valid)
	set("changed", s.credential(func(u *upsertion) { u.Iterations = 8192 }))
	set("twice", valid, valid)
	set("no name", s.credential(func(u *upsertion) { u.Name = "" }))
	set("unknown mechanism", s.credential(func(u *upsertion) { u.Mechanism = 3 }))
	set("few iterations", s.credential(func(u *upsertion) { u.Iterations = 4095 }))
	set("many iterations", s.credential(func(u *upsertion) { u.Iterations = 16385 }))
	set("both mechanisms", valid, s.credential(func(u *upsertion) { u.Mechanism, u.SaltedPassword = 2, make([]byte, 64) }))
	for _, label := range []string{"deleted", "deleted again"} {
		s.check(label, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []deletion{{Name: valid.Name, Mechanism: 1}}})
	}
}

func describeUsers(s *caseRun) {
	request := func(names ...string) (r *kmsg.DescribeUserSCRAMCredentialsRequest) {
		r = kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
		for _, name := range names {
			r.Users = append(r.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: s.named(name)})
		}
		return r
	}
	s.must(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []upsertion{s.credential(func(*upsertion) {})}})
	s.untilAccepted(request("alice"))
	s.check("known and unknown", request("alice", "bob"))
	s.check("twice", request("alice", "alice"))
}

// withdrawPermissions takes all permissions from anonymous clients, except what Kafka's brokers, which are
// anonymous too, need among themselves.
func withdrawPermissions(s *caseRun) {
	request := kmsg.NewPtrCreateACLsRequest()
	for kind, name := range map[kmsg.ACLResourceType]string{
		kmsg.ACLResourceTypeTopic: "*", kmsg.ACLResourceTypeGroup: "*", kmsg.ACLResourceTypeTransactionalId: "*",
	} {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kind, ResourceName: name, ResourcePatternType: literal,
			Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeDeny,
		})
	}
	request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
		ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: "kafka-cluster", ResourcePatternType: literal,
		Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationClusterAction, PermissionType: kmsg.ACLPermissionTypeAllow,
	})
	s.must(request)
	s.until(kmsg.NewPtrListPartitionReassignmentsRequest(), func(r kmsg.Response) bool { return !s.accepted(r) })
}

// withoutPermissions sends a request that must be denied, and compares only the error codes. It leaves out the
// APIs that the ClusterAction permission allows.
func withoutPermissions(s *caseRun) {
	if slices.Contains([]kmsg.Key{kmsg.WriteTxnMarkers, kmsg.OffsetForLeaderEpoch}, s.api) ||
		s.api == kmsg.AddPartitionsToTxn && s.version > lastAddPartitionsOfClients {
		return
	}
	names := testrequest.Names{Topic: sharedTopic, TopicID: s.topicIDs[sharedTopic], Group: "any", Transaction: "any"}
	var codes []string
	for _, code := range testrequest.ErrorCodes(s.do(testrequest.New(s.api, s.version, names))) {
		codes = append(codes, errorName(code))
	}
	s.record(s.api, "without rights", strings.Join(codes, " "))
}
