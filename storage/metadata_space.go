package storage

import (
	"path/filepath"

	"github.com/ikada-io/ikada/storage/internal/diskguard"
)

// SpaceForMetadata returns the bytes by which clients may make the metadata store grow, which is negative
// if it has too few already. The store is a subdirectory of parent, which need not be a log directory.
// It may use three quarters of the reserve, but nothing that logs have claimed.
func (m *LogManager) SpaceForMetadata(parent string) (int64, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return 0, err
	}
	guard := diskguard.New(m.files, parent, m.options.DiskReserveBytes, m.options.Logger)
	for _, d := range m.dirs {
		if d.path == parent {
			guard = d.guard
		}
	}
	space, err := guard.Measure()
	return space.Left.Bytes - space.Reserve.Bytes/4, err
}
