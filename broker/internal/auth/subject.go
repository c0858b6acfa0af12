package auth

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attribute is one part of a distinguished name, such as CN=alice.
type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is a relative distinguished name. encoding/asn1 decodes it as a set because its name ends in
// SET.
type attributeSET []attribute

// keywords are the attribute names of RFC 2253, which Java uses. Go's own list has others, and lacks DC and
// UID.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// Subject formats a certificate's subject as Java does, so that ACLs written for Kafka keep working.
func Subject(certificate *x509.Certificate) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(certificate.RawSubject, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject cannot be read: %w", err)
	}
	var names []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

func (a attribute) String() string {
	var text string
	keyword := keywords[a.Type.String()]
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || keyword == "" {
		return fmt.Sprintf("%s=#%x", cmp.Or(keyword, a.Type.String()), a.Value.FullBytes)
	}
	escaped := strings.TrimPrefix(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: text}}}.String(), "CN=")
	return keyword + "=" + strings.ReplaceAll(escaped, "=", `\=`)
}
