// Package preflight compares a broker's settings with what its directories hold, before anything
// is bound or written. Both a start and `ikada config check` run it.
package preflight

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// Check fails if a start would split a cluster, lose data or touch Kafka's. The environment is
// the one that the settings were loaded with.
func Check(settings *config.Settings, environment []string) error {
	node := settings.Node()
	if err := storage.RefuseKafkaDirs(vfs.OS{}, dataDirs(node)...); err != nil {
		return err
	}
	if IsMember(node) {
		return checkPeersAreAdmitted(node)
	}
	return errors.Join(settings.CheckFounding(), checkFounderHasPassword(settings), checkNoDataIsHidden(settings), checkDirsOutliveService(node, environment))
}

// dataDirs are the log directories, and the one that holds the metadata store.
func dataDirs(node config.Node) []string {
	return append(slices.Clone(node.LogDirs), filepath.Dir(node.MetadataDir))
}

// IsMember says whether the directories belong to a cluster. Files that cannot be read count as a
// member's, since the start reports or repairs them and founds nothing.
func IsMember(node config.Node) bool {
	if _, err := metaprops.Read(node.LogDirs); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	return raftfsm.HasCluster(node.MetadataDir)
}

// checkPeersAreAdmitted refuses a broker that would shut out the other members of its cluster.
func checkPeersAreAdmitted(node config.Node) error {
	if node.Admission != config.AdmitNobody {
		return nil
	}
	stored, _ := metaprops.Read(node.LogDirs) // Without the file, no peer is known.
	if len(stored.Addresses) == 0 {
		return nil
	}
	return fmt.Errorf("this broker's cluster has other brokers (%s), and with these settings it may not talk to them without a secret: %w; "+
		"to do so one broker at a time, also set cluster.insecure=true until all have it",
		strings.Join(slices.Sorted(maps.Values(stored.Addresses)), ", "), config.ErrNeedsSecret)
}

// checkNoDataIsHidden refuses to start empty while the broker's data is in a directory that log.dirs displaces.
func checkNoDataIsHidden(settings *config.Settings) error {
	for dir, reason := range settings.DisplacedDirs() {
		if _, err := metaprops.Read([]string{dir}); err != nil {
			continue
		}
		holder, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		return fmt.Errorf("%s, so this broker would start empty in %s, but %s holds a broker's data; move that data, or set log.dirs=%[3]s",
			reason, strings.Join(settings.Node().LogDirs, ","), holder)
	}
	return nil
}
