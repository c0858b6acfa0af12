// Package disk corrupts the files of a broker that is not running.
package disk

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
)

// A Flip is one inverted bit.
type Flip struct {
	path          string
	position, bit int
	// around is the file's content near the bit, from start on.
	start  int
	around []byte
}

func (f Flip) String() string {
	return fmt.Sprintf("bit %d of byte %d of %s", f.bit, f.position, f.path)
}

// FlipBit inverts a random bit of a file that is not empty. It avoids long runs of zeros, which
// are mostly unused space.
func FlipBit(path string, random *rand.Rand) (Flip, error) {
	const reach = 32
	data, err := os.ReadFile(path)
	if err != nil {
		return Flip{}, err
	}
	f := Flip{path: path, bit: random.IntN(8)}
	for tries := 0; tries < 1000 && len(bytes.Trim(f.around, "\x00")) == 0; tries++ {
		f.position = random.IntN(len(data))
		f.start = max(0, f.position-reach)
		f.around = data[f.start:min(len(data), f.position+reach)]
	}
	data[f.position] ^= 1 << f.bit
	f.around = bytes.Clone(f.around)
	return f, overwrite(path, f.position, data[f.position:f.position+1])
}

// Remains reports whether the file still holds the wrong bit. The broker may be running.
func (f Flip) Remains() bool {
	data, _ := os.ReadFile(f.path) // it is gone with its file
	return len(data) > f.start && bytes.HasPrefix(data[f.start:], f.around)
}

func overwrite(path string, position int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, int64(position))
	return errors.Join(err, file.Close())
}
