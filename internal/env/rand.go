package env

import (
	cryptorand "crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"sync"
)

// Rand is a source of random IDs and numbers. It is safe for concurrent use.
type Rand struct {
	mu     sync.Mutex
	source *rand.ChaCha8
}

// osRand returns a Rand whose 256-bit seed comes from the operating system, so its output cannot be
// guessed and no two processes make the same IDs.
func osRand() *Rand {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	return &Rand{source: rand.NewChaCha8(seed)}
}

// SeededRand returns a Rand that gives the same sequence for the same seed, for simulations.
func SeededRand(seed uint64) *Rand {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return &Rand{source: rand.NewChaCha8(key)}
}

// Fill sets every byte of p at random.
func (r *Rand) Fill(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.source.Read(p) // It never fails.
}

// Uint64 returns a random number. It makes Rand a rand.Source.
func (r *Rand) Uint64() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.source.Uint64()
}

// Text returns 26 random characters of the base32 alphabet, as crypto/rand.Text does.
func (r *Rand) Text() string {
	var raw [20]byte
	r.Fill(raw[:])
	return base32.StdEncoding.EncodeToString(raw[:])[:26]
}
