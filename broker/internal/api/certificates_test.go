package api

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/subject"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestASubjectIsNamedAsBeforeUntilTheLevelIsRaised(t *testing.T) {
	spellings := subject.Spellings{Java: `CN=app\#1`, Java17: `CN=app\#1`, Former: `CN=app#1`}
	principals := func(rules string, level int32) []string {
		settings, err := config.Load(config.Sources{Overrides: map[string]string{
			"listeners": "SSL://localhost:1", "ssl.keystore.location": "unread.pem", "ssl.principal.mapping.rules": rules,
		}})
		require.NoError(t, err)
		return principalsOf(spellings, settings.Protection("SSL").Mapping, level)
	}
	require.Equal(t, []string{`User:CN=app#1`, `User:CN=app\#1`}, principals("DEFAULT", version.LevelJavaSubjects-1))
	require.Equal(t, []string{`User:CN=app\#1`, `User:CN=app#1`}, principals("DEFAULT", version.LevelJavaSubjects))
	require.Equal(t, []string{`User:app`}, principals("RULE:CN=([a-z]+).*/$1/", version.LevelJavaSubjects))
	require.Equal(t, []string{`User:1`}, principals("RULE:CN=app#(.*)/$1/", version.LevelJavaSubjects), "the rule fits only the former spelling")
	require.Nil(t, principals("RULE:O=(.*)/$1/", version.LevelJavaSubjects))
}

func TestAMisleadingSpellingBringsItsDenialsAndNoneOfItsRights(t *testing.T) {
	// Java 17 reads these three characters as six letters.
	name := asn1.RawValue{Tag: asn1.TagBMPString, Bytes: []byte("admin1")}
	der, err := asn1.Marshal(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: name}}})
	require.NoError(t, err)
	reading := func(topic string, rules ...metadata.ACLEntry) metadata.Record {
		for i := range rules {
			rules[i].Host, rules[i].Operation = metadata.Wildcard, opRead
		}
		return metadata.Record{AccessList: &metadata.AccessList{Pattern: metadata.ResourcePattern{Type: kmsg.ACLResourceTypeTopic, Name: topic}, Entries: rules}}
	}
	everyone, other := metadata.ACLEntry{Principal: "User:*"}, "User:CN=admin1"
	access := newAccess(t, &auth.Authorizer{SuperUsers: []string{other}},
		reading("open", everyone), reading("theirs", metadata.ACLEntry{Principal: other}), reading("denied", everyone, metadata.ACLEntry{Principal: other, Deny: true}))
	c := &connection{caller: access.newCaller(new(net.TCPAddr))}
	c.listener = "SSL"
	require.NoError(t, c.identify(&x509.Certificate{RawSubject: der}))

	require.Equal(t, "User:CN=慤浩渱", c.Principal)
	require.True(t, c.may(opRead, auth.Topic("open")))
	require.False(t, c.may(opAlter, auth.Cluster))
	require.False(t, c.may(opRead, auth.Topic("theirs")))
	require.False(t, c.may(opRead, auth.Topic("denied")))
}
