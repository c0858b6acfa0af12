package auth

import (
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func imageOf(acls []ACL) *metadata.Image {
	rules := map[metadata.ResourcePattern][]metadata.ACLEntry{}
	for _, acl := range acls {
		rules[acl.Pattern] = append(rules[acl.Pattern], acl.Rule)
	}
	var records []metadata.Record
	for pattern, list := range rules {
		slices.SortFunc(list, metadata.ACLEntry.Compare)
		records = append(records, metadata.Record{AccessList: &metadata.AccessList{Pattern: pattern, Entries: slices.Compact(list)}})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	return image
}

// allowedByScan states the rules over a plain list.
func allowedByScan(acls []ACL, unlisted bool, operation kmsg.ACLOperation, resource Resource) bool {
	implied := map[kmsg.ACLOperation]kmsg.ACLOperation{
		kmsg.ACLOperationRead: kmsg.ACLOperationDescribe, kmsg.ACLOperationAlterConfigs: kmsg.ACLOperationDescribeConfigs,
	}
	var hasACL, allowed, denied bool
	for _, a := range acls {
		p, r := a.Pattern, a.Rule
		selects := p.Prefixed && strings.HasPrefix(resource.Name, p.Name) || !p.Prefixed && (p.Name == resource.Name || p.Name == "*")
		if p.Type != resource.Type || !selects {
			continue
		}
		hasACL = true
		if r.Principal != "User:bob" && r.Principal != "Group:alice" && r.Host != "10.0.0.2" {
			exact := r.Operation == operation || r.Operation == kmsg.ACLOperationAll
			denied, allowed = denied || r.Deny && exact, allowed || !r.Deny && (exact || implied[r.Operation] == operation)
		}
	}
	return !denied && (allowed || !hasACL && unlisted)
}

func TestDecisionsMatchAScanOfAllACLs(t *testing.T) {
	names, kinds := rapid.StringMatching(`[ab*]{1,4}`), rapid.SampledFrom([]kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup})
	operations := []kmsg.ACLOperation{
		kmsg.ACLOperationAll, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDescribeConfigs,
	}
	alice := Caller{"User:alice", netip.MustParseAddr("::ffff:10.0.0.1"), Token{Groups: []string{"staff", "bob", "staff"}}.GroupPrincipals()}
	rapid.Check(t, func(t *rapid.T) {
		acls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) ACL {
			return ACL{metadata.ResourcePattern{Type: kinds.Draw(t, ""), Prefixed: rapid.Bool().Draw(t, ""), Name: names.Draw(t, "")}, metadata.ACLEntry{
				Principal: rapid.SampledFrom([]string{"User:alice", "User:bob", "User:*", "Group:alice", "Group:bob", "Group:staff"}).Draw(t, ""),
				Host:      rapid.SampledFrom([]string{"*", "10.0.0.1", "10.0.0.0/8", "10.0.0.2"}).Draw(t, ""),
				Operation: rapid.SampledFrom(operations).Draw(t, ""), Deny: rapid.IntRange(0, 3).Draw(t, "") == 3,
			}}
		}), 0, 40).Draw(t, "acls")
		image, a := imageOf(acls), &Authorizer{AllowIfNoACL: rapid.Bool().Draw(t, "unlisted")}
		for range 30 {
			resource, operation := Resource{kinds.Draw(t, ""), names.Draw(t, "")}, rapid.SampledFrom(operations[1:]).Draw(t, "")
			allowed := a.Allows(image, alice, operation, resource)
			require.Equal(t, allowedByScan(acls, a.AllowIfNoACL, operation, resource), allowed, "%s on %v", operation, resource)
			require.True(t, !allowed || a.AllowsAnyOfType(image, alice, operation, resource.Type))
			require.True(t, (&Authorizer{SuperUsers: []string{alice.Principal}}).Allows(image, alice, operation, resource))
			require.True(t, (&Authorizer{SuperUsers: []string{"Group:staff"}}).Allows(image, alice, operation, resource))
		}
	})
}

func TestADenialOfAPrefixLeavesNoTopicUnderIt(t *testing.T) {
	rule := metadata.ACLEntry{Principal: "User:alice", Host: "*", Operation: kmsg.ACLOperationWrite}
	denial := rule
	denial.Deny = true
	image := imageOf([]ACL{
		{metadata.ResourcePattern{Type: kmsg.ACLResourceTypeTopic, Prefixed: true, Name: "app-"}, rule},
		{metadata.ResourcePattern{Type: kmsg.ACLResourceTypeTopic, Prefixed: true, Name: "a"}, denial},
	})
	require.False(t, new(Authorizer).AllowsAnyOfType(image, Caller{Principal: "User:alice"}, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic))
}

func TestAUsersTopicWithTheAuditTopicsNameIsOpenLikeAnyOther(t *testing.T) {
	authorizer, topic := &Authorizer{AllowIfNoACL: true}, metadata.Record{Topic: &metadata.Topic{Name: internaltopic.Audit}}
	allowsAt := func(level int32, records ...metadata.Record) bool {
		image, _ := metadata.NewImage().Apply(1, append(records, metadata.Record{Cluster: &metadata.Cluster{Level: level}}))
		return authorizer.Allows(image, Caller{Principal: "User:alice"}, kmsg.ACLOperationRead, Topic(internaltopic.Audit))
	}
	require.True(t, allowsAt(version.LevelAudit-1, topic))
	require.False(t, allowsAt(version.LevelAudit-1))
	require.False(t, allowsAt(version.LevelAudit, topic))
}

func TestAnACLThatCouldNeverApplyIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*kmsg.CreateACLsRequestCreation){
		"User:NAME":           func(c *kmsg.CreateACLsRequestCreation) { c.Principal = "user:alice" },
		"Group:NAME":          func(c *kmsg.CreateACLsRequestCreation) { c.Principal = "Group:" },
		"one group":           func(c *kmsg.CreateACLsRequestCreation) { c.Principal = "Group:*" },
		"an IP address":       func(c *kmsg.CreateACLsRequestCreation) { c.Host = "laptop" },
		"kafka-cluster":       func(c *kmsg.CreateACLsRequestCreation) { c.ResourceType = kmsg.ACLResourceTypeCluster },
		"literal or prefixed": func(c *kmsg.CreateACLsRequestCreation) { c.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		"ALLOW or DENY":       func(c *kmsg.CreateACLsRequestCreation) { c.PermissionType = kmsg.ACLPermissionTypeAny },
	} {
		creation := kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:alice", Host: "0:0:0:0:0:0:0:1", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeDeny,
		}
		_, err := NewACL(creation)
		require.NoError(t, err)
		spoil(&creation)
		_, err = NewACL(creation)
		require.ErrorContains(t, err, want)
	}
}

func imageWithAlice(t testing.TB) *metadata.Image {
	user, err := NewUser("alice", "secret")
	require.NoError(t, err)
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{User: &user}})
	return image
}

func TestTheFinalNonce(t *testing.T) {
	image, m := imageWithAlice(t), scram.Mechanisms[0]
	credential := image.User("alice").Credentials[0]
	salted, err := m.SaltPassword("secret", credential.Salt, credential.Iterations)
	require.NoError(t, err)
	login := func(echo func(nonce string) string) error {
		e := NewExchange(m.Name)
		challenge, err := e.Step(image, "n,,n=alice,r=mine")
		require.NoError(t, err)
		final := "c=biws,r=" + echo(strings.Split(challenge, ",")[0][2:])
		proof, signature := m.HMAC(salted, "Client Key"), m.HMAC(credential.StoredKey, "n=alice,r=mine,"+challenge+","+final)
		for i := range proof {
			proof[i] ^= signature[i]
		}
		_, err = e.Step(image, final+",p="+base64.StdEncoding.EncodeToString(proof))
		require.Equal(t, err == nil, e.Done)
		return err
	}
	require.NoError(t, login(func(nonce string) string { return nonce }))
	require.NoError(t, login(func(nonce string) string { return "mine" + nonce }), "as librdkafka before 2.6.1 sends it")
	require.Error(t, login(func(string) string { return "mine" }))
}

func TestAnUnknownUserIsChallengedLikeAKnownOne(t *testing.T) {
	image := imageWithAlice(t)
	saltOf := func(user string) string {
		challenge, err := NewExchange("SCRAM-SHA-512").Step(image, "n,,n="+user+",r=mine")
		require.NoError(t, err)
		return strings.SplitN(challenge, ",", 2)[1]
	}
	require.Equal(t, saltOf("bob"), saltOf("bob"))
	require.NotEqual(t, saltOf("bob"), saltOf("carol"))
	require.Len(t, saltOf("bob"), len(saltOf("alice")))
}

func FuzzExchange(f *testing.F) {
	image := imageWithAlice(f)
	f.Add("n,a=alice,n=alice,r=x,more=1", "c=biws,r=x,p=AAAA")
	f.Fuzz(func(t *testing.T, first, final string) {
		e := NewExchange("SCRAM-SHA-256")
		if challenge, err := e.Step(image, first); err == nil {
			_, err = e.Step(image, strings.ReplaceAll(final, "r=x", strings.Split(challenge, ",")[0]))
			require.Error(t, err)
		}
		require.False(t, e.Done)
	})
}
