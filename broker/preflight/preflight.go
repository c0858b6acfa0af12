// Package preflight compares a broker's settings with what its directories hold, before any port is
// bound or any file is written. Both a start and `ikada config check` run it.
//
// This package is not part of Ikada's promised Go API, and may change in any release. Only packages
// broker and broker/brokertest are promised.
package preflight

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// Options is the broker to check. Every field but Environment is required.
type Options struct {
	Env         env.Env
	RaftBackend raftfsm.Backend
	Settings    *config.Settings
	// Environment has the variables that Settings was loaded with, as NAME=VALUE.
	Environment []string
}

// Check fails if a start with these settings would split a cluster, lose data, or write to a
// directory that belongs to Kafka.
func Check(o Options) error {
	files, node := o.Env.FS, o.Settings.Node()
	if err := storage.RefuseKafkaDirs(files, dataDirs(node)...); err != nil {
		return err
	}
	// A user who may not read the directories can still check the settings. A start reports that later.
	_, err := logdirs.Find(logdirs.Options{Env: o.Env, RaftBackend: o.RaftBackend, Node: node})
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if isMember(o) {
		return checkPeersAreAdmitted(files, node)
	}
	return errors.Join(o.Settings.CheckFounding(), checkFounderHasPassword(o.Settings), checkNoDataIsHidden(files, o.Settings),
		checkNoDataIsNearby(files, node), checkDirsAreSeparated(node), checkDirsOutliveService(files, node, o.Environment))
}

// dataDirs returns the log directories, and the one that holds the metadata store.
func dataDirs(node config.Node) []string {
	return append(slices.Clone(node.LogDirs), filepath.Dir(node.MetadataDir))
}

// isMember reports whether the directories already belong to a cluster. Files that cannot be read count
// as a member's, because a start then reports or repairs them, and does not found a cluster.
func isMember(o Options) bool {
	files, node := o.Env.FS, o.Settings.Node()
	if _, err := metaprops.Read(files, node.LogDirs); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	return raftfsm.HasCluster(raftfsm.StoreOptions{Dir: node.MetadataDir, Env: o.Env, Backend: o.RaftBackend})
}

// checkPeersAreAdmitted fails if the settings would close the cluster port to the other members of the
// broker's cluster.
func checkPeersAreAdmitted(files vfs.FS, node config.Node) error {
	if node.Admission != config.AdmitNobody {
		return nil
	}
	stored, _ := metaprops.Read(files, node.LogDirs) // Without the file, no peer is known.
	if len(stored.Addresses) == 0 {
		return nil
	}
	return fmt.Errorf("this broker's cluster has other brokers (%s), and with these settings it may not talk to them without a secret: %w; "+
		"to do so one broker at a time, also set cluster.insecure=true until all have it",
		strings.Join(slices.Sorted(maps.Values(stored.Addresses)), ", "), config.ErrNeedsSecret)
}

// checkNoDataIsHidden fails if the broker would start empty although a directory that log.dirs
// overrides holds a broker's data.
func checkNoDataIsHidden(files vfs.FS, settings *config.Settings) error {
	for dir, reason := range settings.DisplacedDirs() {
		if _, err := metaprops.Read(files, []string{dir}); err != nil {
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
