package keystore

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"sync"

	"software.sslmate.com/src/go-pkcs12"
)

// A PKCS#12 file (RFC 7292) is a list of safes, and a safe is a list of bags, each with a key or a certificate. A safe
// and a key may each be encrypted. The library reads only a file with one key, or one with nothing but trusted
// certificates. This file takes other files apart, and packs their parts, still encrypted, into files of those two kinds.

type pfx struct {
	Version int
	Safes   safe
	MAC     asn1.RawValue `asn1:"optional"`
}

type safe struct {
	Type    asn1.ObjectIdentifier
	Content asn1.RawValue `asn1:"tag:0,explicit"`
}

type bag struct {
	Type       asn1.ObjectIdentifier
	Value      asn1.RawValue `asn1:"tag:0,explicit"`
	Attributes asn1.RawValue `asn1:"optional"`
}

var (
	plainSafeOID       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	keyBagOID          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	shroudedKeyBagOID  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	certificateBagOID  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
	x509CertificateOID = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	pbkdf2OID          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	pbmac1OID          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	hmacSHA256         = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}}
)

// must is for encoding values that this package has made or has decoded, which cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(value any) []byte { return must(asn1.Marshal(value)) }

func tagged(der []byte) asn1.RawValue {
	return asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: der}
}

func newBag(kind asn1.ObjectIdentifier, der []byte) bag { return bag{Type: kind, Value: tagged(der)} }

// plainSafe returns a safe that is not encrypted, of bags or of other safes.
func plainSafe[T bag | safe](items ...T) safe {
	return safe{plainSafeOID, tagged(encode(encode(items)))}
}

func openPlainSafe[T bag | safe](s safe) (items []T, err error) {
	var content []byte
	if _, err = asn1.Unmarshal(s.Content.Bytes, &content); err == nil {
		_, err = asn1.Unmarshal(content, &items)
	}
	return items, err
}

// parts is a PKCS#12 file, taken apart.
type parts struct {
	// mac is nil if the file has none.
	mac  []byte
	keys []bag
	// certificates has the encrypted safes, and the certificates of the others.
	certificates []safe
}

func takeApart(data []byte) (p parts, err error) {
	var file pfx
	if _, err := asn1.Unmarshal(data, &file); err != nil {
		return p, err
	}
	p.mac = file.MAC.FullBytes
	safes, err := openPlainSafe[safe](file.Safes)
	for _, s := range safes {
		if s.Type.Equal(plainSafeOID) {
			bags, err := openPlainSafe[bag](s)
			if err != nil {
				return p, err
			}
			var certificates []bag
			for _, b := range bags {
				if b.Type.Equal(keyBagOID) || b.Type.Equal(shroudedKeyBagOID) {
					p.keys = append(p.keys, b)
				} else if b.Type.Equal(certificateBagOID) {
					certificates = append(certificates, b)
				}
			}
			if s = plainSafe(certificates...); certificates == nil {
				continue
			}
		}
		p.certificates = append(p.certificates, s)
	}
	return p, err
}

// pack makes a file for the library. That demands a MAC, so it gets the cheapest one of RFC 9579. The file never leaves
// memory.
func pack(password string, safes ...safe) []byte {
	algorithm := func(id asn1.ObjectIdentifier, parameters ...any) pkix.AlgorithmIdentifier {
		return pkix.AlgorithmIdentifier{Algorithm: id, Parameters: asn1.RawValue{FullBytes: encode(parameters)}}
	}
	const iterations = 1
	salt := make([]byte, 16)
	mac := hmac.New(sha256.New, must(pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)))
	mac.Write(encode(safes))
	digest := []any{algorithm(pbmac1OID, algorithm(pbkdf2OID, salt, iterations, sha256.Size, hmacSHA256), hmacSHA256), mac.Sum(nil)}
	return encode(pfx{3, plainSafe(safes...), asn1.RawValue{FullBytes: encode([]any{digest, salt})}})
}

// fillers returns a key and a certificate that stand in for whichever of the two a part lacks. They are never used for TLS.
var fillers = sync.OnceValues(func() (key, certificate bag) {
	private, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	der := must(x509.CreateCertificate(nil, template, template, private.Public(), private))
	return newBag(keyBagOID, must(x509.MarshalPKCS8PrivateKey(private))), newBag(certificateBagOID, encode([]any{x509CertificateOID, tagged(encode(der))}))
})

func openKeyBag(key bag, password string) (crypto.PrivateKey, error) {
	_, filler := fillers()
	opened, _, _, err := pkcs12.DecodeChain(pack(password, plainSafe(key, filler)), password)
	return opened, err
}

// openCertificates returns a safe's certificates in their order.
func openCertificates(s safe, password string) ([]*x509.Certificate, error) {
	_, _, certificates, err := pkcs12.DecodeChain(pack(password, plainSafe(fillers()), s), password)
	return certificates, err
}
