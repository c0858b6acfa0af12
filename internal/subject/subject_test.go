package subject

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tests in test/compat/security compare many more subjects with a JVM.

func spellingsOf(t *testing.T, attributes ...pkix.AttributeTypeAndValue) Spellings {
	der, err := asn1.Marshal(pkix.Name{ExtraNames: attributes}.ToRDNSequence())
	require.NoError(t, err)
	spellings, err := Spell(der)
	require.NoError(t, err)
	return spellings
}

func named(value any, id ...int) pkix.AttributeTypeAndValue {
	return pkix.AttributeTypeAndValue{Type: id, Value: value}
}

func TestMostSubjectsHaveOneSpelling(t *testing.T) {
	const want = `2.5.4.5=#13023432,L=Zürich,CN=a\,b\=c\+d,DC=com`
	require.Equal(t, Spellings{want, want, want, false},
		spellingsOf(t, named("com", 0, 9, 2342, 19200300, 100, 1, 25), named("a,b=c+d", 2, 5, 4, 3), named("Zürich", 2, 5, 4, 7), named("42", 2, 5, 4, 5)))
}

func TestWhereSpellingsDiffer(t *testing.T) {
	for _, test := range []struct {
		tag   int
		value string
		want  Spellings
	}{
		{asn1.TagUTF8String, "app#1", Spellings{`CN=app\#1`, `CN=app\#1`, `CN=app#1`, false}},
		{asn1.TagUTF8String, "  a b \r", Spellings{"CN=\\ \\ a b\\ \\\r", "CN=\\ \\ a b\\ \\\r", "CN=\\  a b \r", false}},
		{asn1.TagUTF8String, "a\x00b", Spellings{`CN=a\00b`, `CN=a\00b`, "CN=a\x00b", false}},
		{asn1.TagBMPString, "\x00a\x00b", Spellings{`CN=ab`, `CN=\00a\00b`, `CN=ab`, false}},
		{asn1.TagBMPString, "admin1", Spellings{`CN=慤浩渱`, `CN=admin1`, `CN=慤浩渱`, true}},
		{asn1.TagT61String, "Z\xfcrich", Spellings{`CN=Zürich`, "CN=Z\uFFFDrich", `CN=Zürich`, false}},
		{asn1.TagNumericString, "42", Spellings{`CN=#12023432`, `CN=#12023432`, `CN=42`, false}},
	} {
		require.Equal(t, test.want, spellingsOf(t, named(asn1.RawValue{Tag: test.tag, Bytes: []byte(test.value)}, 2, 5, 4, 3)))
	}
}
