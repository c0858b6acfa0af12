package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
)

// seedsFile holds the seeds in a data directory, as one line with commas.
const seedsFile = "container-seeds"

// readSeeds returns nil if the directory has none.
func readSeeds(dir string) ([]string, error) {
	path := filepath.Join(dir, seedsFile)
	if !exists(path) {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	seeds, valid := parseAddresses(string(data))
	if !valid {
		return nil, fmt.Errorf("%s must hold one line with the brokers' cluster ports, as HOST:PORT with commas", path)
	}
	return seeds, nil
}

func writeSeeds(dir string, seeds []string) error {
	if err := vfs.EnsureDir(vfs.OS{}, dir); err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS{}, filepath.Join(dir, seedsFile), []byte(strings.Join(seeds, ",")+"\n"))
}

// keepSeeds lets the broker restart while the controller's container is down. It is called once the broker has
// accepted its directories.
func (n *node) keepSeeds() error {
	if n.seeds == nil {
		return nil
	}
	settings, err := n.preview()
	if err != nil {
		return err
	}
	return writeSeeds(settings.Node().LogDirs[0], n.seeds)
}
