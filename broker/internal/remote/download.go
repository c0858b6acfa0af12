package remote

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/objectstore"
)

// ErrDamaged means that an object is not what was uploaded.
var ErrDamaged = errors.New("the object is damaged")

var errDamagedOnTheWay = errors.New("two downloads differ, so they were damaged on the way; check the network and any proxy, and try again")

// DownloadChecked returns what decode makes of a download. If decode fails with ErrDamaged, or the object has the wrong
// size, it downloads once more, and its own error wraps ErrDamaged only if both downloads are the same. A damaged object is
// reported, passed over for an older one or deleted, which damage on the way must not cause. name is for the errors.
func DownloadChecked[T any](name string, download func() ([]byte, error), decode func([]byte) (T, error)) (T, error) {
	var none T
	var sums [2][sha256.Size]byte
	var damage error
	for i := range sums {
		data, err := download()
		if errors.Is(err, objectstore.ErrWrongSize) {
			damage = fmt.Errorf("%w: %w", ErrDamaged, err)
			continue
		} else if err != nil {
			return none, err
		}
		decoded, err := decode(data)
		if err == nil {
			return decoded, nil
		}
		if damage = fmt.Errorf("%s: %w", name, err); !errors.Is(err, ErrDamaged) {
			return none, damage
		}
		sums[i] = sha256.Sum256(data)
	}
	if sums[0] != sums[1] {
		return none, fmt.Errorf("%s: %w", name, errDamagedOnTheWay)
	}
	return none, damage
}
