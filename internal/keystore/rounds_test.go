package keystore

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/require"
)

func scheme(id asn1.ObjectIdentifier, parameters ...any) pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: id, Parameters: asn1.RawValue{FullBytes: encode(parameters)}}
}

func TestAStoreThatTakesTooMuchWorkIsRefusedBeforeAny(t *testing.T) {
	const tooMany = maxRounds + 1
	var (
		block     = make([]byte, 16)
		sha256OID = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
		aes       = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 42}, Parameters: asn1.RawValue{FullBytes: encode(block)}}
		tripleDES = scheme(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}, block, tooMany)
	)
	pbes2 := func(derivation pkix.AlgorithmIdentifier) pkix.AlgorithmIdentifier {
		return scheme(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}, derivation, aes)
	}
	key := func(cipher pkix.AlgorithmIdentifier) []byte { return encode([]any{cipher, block}) }
	asPEM := func(der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}))
	}
	withMAC := func(algorithm pkix.AlgorithmIdentifier, iterations int) []byte {
		return encode(pfx{3, plainSafe[safe](), asn1.RawValue{FullBytes: encode([]any{[]any{algorithm, block}, block, iterations})}})
	}
	half := key(pbes2(scheme(pbkdf2OID, block, maxRounds/2+1)))
	encryptedSafe := safe{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 6}, tagged(encode([]any{0, []any{plainSafeOID, tripleDES}}))}
	s := Store{Password: "secret", KeyPassword: "secret"}

	for name, text := range map[string]string{
		"PBKDF2": asPEM(key(pbes2(scheme(pbkdf2OID, block, tooMany)))), "3DES": asPEM(key(tripleDES)), "two keys": asPEM(half) + asPEM(half),
		"scrypt's memory": asPEM(key(pbes2(scheme(scryptOID, block, 1<<18, 8, 1)))), "scrypt's repeats": asPEM(key(pbes2(scheme(scryptOID, block, 2, 1, 1<<20)))),
	} {
		_, err := s.Identities([]byte(text))
		require.ErrorContains(t, err, "the limit is 10000000", name)
	}
	for name, data := range map[string][]byte{
		"the MAC": withMAC(pkix.AlgorithmIdentifier{Algorithm: sha256OID}, tooMany),
		"PBMAC1":  withMAC(scheme(pbmac1OID, scheme(pbkdf2OID, block, tooMany, 32, hmacSHA256), hmacSHA256), 1),
		"a safe":  pack("secret", encryptedSafe), "two keys": pack("secret", plainSafe(newBag(shroudedKeyBagOID, half), newBag(shroudedKeyBagOID, half))),
	} {
		_, err := s.Identities(data)
		require.ErrorContains(t, err, "the limit is 10000000", name)
		_, err = s.Authorities(data)
		require.ErrorContains(t, err, "the limit is 10000000", name)
	}
}
