package nemesis

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The faults in this file imitate power cuts on the files of killed brokers, which have no disks of their own.

// loseTails removes unsynced bytes from a killed broker's logs, as a power cut would.
func (n *Nemesis) loseTails(b *harness.Broker) (string, error) { return n.loseTailsOf(b, disk.AllLogs) }

func (n *Nemesis) loseTailsOf(b *harness.Broker, scope disk.Scope) (string, error) {
	if _, err := os.Stat(filepath.Join(b.DataDir, "clean-stop")); err == nil {
		return "nothing, as it stopped cleanly", nil
	}
	lost, err := disk.LoseTails(b.DataDir, scope, n.random)
	return fmt.Sprintf("%d bytes", lost), err
}

// loseAllTails kills all brokers, and removes unsynced bytes from all of them, which their journals must make up
// for. Logs that do not sync every write lose theirs on only two brokers. Each partition has a third replica,
// which was in sync and is killed after those two.
func (n *Nemesis) loseAllTails(context.Context) (string, func() error, error) {
	all := n.shuffled()
	_, restart, err := n.kill(all)
	if err != nil {
		return "", nil, err
	}
	var details []string
	for i, b := range all {
		scope := disk.SyncedLogs
		if i < 2 {
			scope = disk.AllLogs
		}
		detail, err := n.loseTailsOf(b, scope)
		if err != nil {
			return "", nil, err
		}
		details = append(details, detail)
	}
	return fmt.Sprintf("%s lose %s", all, strings.Join(details, ", ")), restart, nil
}
