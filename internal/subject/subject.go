// Package subject spells a certificate's subject as Java does (RFC 2253), so that ACLs written for Kafka keep working.
package subject

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Spellings are the ways in which one subject has been written. For most subjects they are all the same.
type Spellings struct {
	// Java is what X500Principal.getName gives in Java 25.
	Java string
	// Java17 differs in that it reads a BMPString or a TeletexString as UTF-8.
	Java17 string
	// Former is the spelling of Ikada's earlier releases. It differs in #, in NUL, and in white space at a value's ends.
	Former string
	// Misleading means that Java17 may be the name of someone else. The two bytes of a BMPString's character
	// beyond U+00FF can be any two letters, so that "慤浩渱" is spelled "admin1".
	Misleading bool
}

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

// Spell takes a subject in DER.
func Spell(der []byte) (Spellings, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(der, &sets); err != nil {
		return Spellings{}, fmt.Errorf("the certificate's subject cannot be read: %w", err)
	}
	return Spellings{spell(sets, javaValue), spell(sets, java17Value), spell(sets, formerValue), misleads(sets)}, nil
}

func misleads(sets []attributeSET) bool {
	for _, a := range slices.Concat(sets...) {
		for i := 0; i < len(a.Value.Bytes) && a.Value.FullBytes[0] == asn1.TagBMPString; i += 2 {
			if a.Value.Bytes[i] != 0 {
				return true
			}
		}
	}
	return false
}

// spell writes in hexadecimal the values of the attributes that have no keyword, and those that value cannot read.
func spell(sets []attributeSET, value func(asn1.RawValue) (text string, ok bool)) string {
	var names []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			keyword := keywords[a.Type.String()]
			text, ok := value(a.Value)
			if !ok || keyword == "" {
				text = fmt.Sprintf("#%x", a.Value.FullBytes)
			}
			parts = append(parts, cmp.Or(keyword, a.Type.String())+"="+text)
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ",")
}

// charsets has the types of string that Java writes as text, by their tags.
var charsets = map[byte]encoding.Encoding{
	asn1.TagUTF8String: unicode.UTF8, asn1.TagPrintableString: unicode.UTF8, asn1.TagIA5String: unicode.UTF8, asn1.TagGeneralString: unicode.UTF8,
	asn1.TagT61String: charmap.ISO8859_1, asn1.TagBMPString: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

func javaValue(value asn1.RawValue) (string, bool) {
	charset := charsets[value.FullBytes[0]]
	if charset == nil {
		return "", false
	}
	text, err := charset.NewDecoder().String(string(value.Bytes))
	return escape(text), err == nil
}

func java17Value(value asn1.RawValue) (string, bool) {
	text, err := unicode.UTF8.NewDecoder().String(string(value.Bytes))
	return escape(text), err == nil && charsets[value.FullBytes[0]] != nil
}

// escape puts a backslash before each special character, and before each space or carriage return at either end.
func escape(text string) string {
	const special, blank = `,=+<>#;"\`, " \r"
	start, end := len(text)-len(strings.TrimLeft(text, blank)), len(strings.TrimRight(text, blank))
	var escaped strings.Builder
	for i, c := range text {
		if c == 0 {
			escaped.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.ContainsRune(special, c) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(c)
	}
	return escaped.String()
}

func formerValue(value asn1.RawValue) (string, bool) {
	var text string
	_, err := asn1.Unmarshal(value.FullBytes, &text)
	escaped := strings.TrimPrefix(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: text}}}.String(), "CN=")
	return strings.ReplaceAll(escaped, "=", `\=`), err == nil
}
