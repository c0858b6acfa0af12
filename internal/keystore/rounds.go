package keystore

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
)

// A store says how much work it takes to derive its keys from the password, and the libraries do whatever it says. A
// link's store arrives in a request, so without a limit a few bytes could use up a broker's memory or hold a core for good.

// maxRounds limits the sum over all entries of a store. Java and OpenSSL use 10,000 or fewer for each by default.
const maxRounds = 10_000_000

// scryptWeight is how many rounds each 128 bytes of scrypt's memory count for, so that it takes at most 128 MB.
const scryptWeight = 10

var scryptOID = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11591, 4, 11}

// The counts are floats, which cannot overflow. What cannot be decoded counts for nothing, since the libraries refuse it.

func checkRounds(rounds float64) error {
	if rounds > maxRounds {
		return fmt.Errorf("its encryption takes %.0f rounds of hashing, and the limit is %d; write it again with the defaults of keytool or openssl", rounds, maxRounds)
	}
	return nil
}

func decodes(der []byte, into any) bool {
	_, err := asn1.Unmarshal(der, into)
	return err == nil
}

// roundsOf takes a scheme of encryption or of authentication, or the key derivation function of one.
func roundsOf(algorithm pkix.AlgorithmIdentifier) float64 {
	var scheme struct{ Derivation pkix.AlgorithmIdentifier }
	if decodes(algorithm.Parameters.FullBytes, &scheme) {
		algorithm = scheme.Derivation
	}
	var parameters struct {
		Salt        asn1.RawValue
		Count       int64
		BlockSize   int64 `asn1:"optional"`
		Parallelism int64 `asn1:"optional"`
	}
	var plain struct {
		Salt  asn1.RawValue
		Count int64
	}
	if algorithm.Algorithm.Equal(scryptOID) && decodes(algorithm.Parameters.FullBytes, &parameters) {
		return max(0, float64(parameters.Count)*float64(parameters.BlockSize)*float64(parameters.Parallelism)*scryptWeight)
	}
	if decodes(algorithm.Parameters.FullBytes, &plain) {
		return max(0, float64(plain.Count))
	}
	return 0
}

// roundsOfKey takes an encrypted PKCS#8 key.
func roundsOfKey(der []byte) float64 {
	var key struct{ Cipher pkix.AlgorithmIdentifier }
	if !decodes(der, &key) {
		return 0
	}
	return roundsOf(key.Cipher)
}

// rounds cannot count a key that lies within an encrypted safe, where no common tool puts one.
func (p parts) rounds() (total float64) {
	var mac struct {
		Digest     struct{ Algorithm pkix.AlgorithmIdentifier }
		Salt       asn1.RawValue
		Iterations int64 `asn1:"optional"`
	}
	if decodes(p.mac, &mac) {
		total = max(0, float64(mac.Iterations)) + roundsOf(mac.Digest.Algorithm)
	}
	for _, key := range p.keys {
		total += roundsOfKey(key.Value.Bytes)
	}
	for _, s := range p.certificates {
		var encrypted struct {
			Version int
			Content struct {
				Type   asn1.ObjectIdentifier
				Cipher pkix.AlgorithmIdentifier
			}
		}
		if decodes(s.Content.Bytes, &encrypted) {
			total += roundsOf(encrypted.Content.Cipher)
		}
	}
	return total
}
