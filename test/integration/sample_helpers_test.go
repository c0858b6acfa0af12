package integration_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
)

// testdata has a sample for each cluster level, which the commit that froze the level wrote and every later build must read.
// The samples of levels 1 and 2 are one data directory each. The later ones are archives with these parts.
const (
	// stoppedPart is the data directory of a broker that has stopped cleanly. It holds the same topics at every level.
	stoppedPart = "stopped"
	// firstDirPart and secondDirPart are the log directories of a broker that has lost power. It has every other kind of
	// state, and a link from the stopped broker.
	firstDirPart, secondDirPart = "crashed/first", "crashed/second"
	// storePart is the crashed broker's object store.
	storePart = "store"
	// cookiesPart has the cookies of two sessions on the crashed broker's console, as JSON.
	cookiesPart = "cookies.json"
)

// sampleSecret is the crashed broker's cluster secret, and so also the key of its backup.
const sampleSecret = "the-secret-of-the-sample-which-protects-nothing"

func sampleDir(level int32) string { return filepath.Join("testdata", fmt.Sprint("level", level)) }

// prepareSampleBroker prepares a broker on which nothing expires, however old the sample is.
func prepareSampleBroker(t *testing.T) *cluster {
	const never = "2000000000"
	c := prepareCluster(t, 1, "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"authorizer.class.name=standard", "cluster.admin.user=admin", "cluster.admin.password="+passwordOf("admin"),
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "log.cleaner.backoff.ms=10",
		"log.retention.ms=-1", "offsets.retention.minutes="+never, "transaction.abort.timed.out.transaction.cleanup.interval.ms="+never,
		"cluster.audit.retention.ms=-1", "cluster.remote.deleted.retention.ms=9000000000000", "http.session.timeout.ms="+never)
	c.login = c.as("admin")
	return c
}

// prepareCrashedBroker prepares the broker whose parts of a sample are in root.
func prepareCrashedBroker(t *testing.T, root string, issuer *testissuer.Issuer) *cluster {
	c := prepareSampleBroker(t)
	settings := c.settings[1]
	maps.Copy(settings, issuer.Settings())
	maps.Copy(settings, map[string]string{
		"log.dirs": filepath.Join(root, firstDirPart) + "," + filepath.Join(root, secondDirPart), "cluster.remote.url": "file://" + filepath.Join(root, storePart),
		"cluster.secret.file": writeFile(t, sampleSecret), "cluster.link.sync.interval.ms": "100", "cluster.login.max.delay.ms": "0",
		"sasl.enabled.mechanisms": settings["sasl.enabled.mechanisms"] + ",OAUTHBEARER", "group.streams.initial.rebalance.delay.ms": "0",
	})
	for _, kind := range []string{"consumer", "share", "streams"} { // The stored members send no heartbeats.
		settings["group."+kind+".session.timeout.ms"], settings["group."+kind+".max.session.timeout.ms"] = "3600000", "3600000"
	}
	return c
}

// unpackSample copies a part of a level's archive to dir, and returns dir.
func unpackSample(t *testing.T, level int32, part, dir string) string {
	files, err := fs.Sub(golden.Sample(t, level), part)
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, files))
	return dir
}

// openSample starts the broker that stopped cleanly.
func openSample(t *testing.T, level int32) *cluster {
	c := prepareSampleBroker(t)
	if dir := c.settings[1]["log.dirs"]; level < golden.FirstArchivedLevel {
		require.NoError(t, os.CopyFS(dir, os.DirFS(sampleDir(level))))
	} else {
		unpackSample(t, level, stoppedPart, dir)
	}
	return c.startAll()
}

// filesIn lists the paths of all files, without the directories.
func filesIn(t *testing.T, files fs.FS) (names []string) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// filesMatching returns the paths that match a pattern within any log directory of broker 1.
func (c *cluster) filesMatching(pattern string) (paths []string) {
	for dir := range strings.SplitSeq(c.settings[1]["log.dirs"], ",") {
		found, err := filepath.Glob(filepath.Join(dir, pattern))
		require.NoError(c.t, err)
		paths = append(paths, found...)
	}
	return paths
}

// sampleHistory returns the values of the tiered topic "history". Each fills a segment, and there are enough for a page of a manifest.
func sampleHistory() (values []string) {
	for i := range 160 {
		values = append(values, fmt.Sprintf("%0600d", i))
	}
	return values
}

// sampleFailedLogins is how often the stopped broker has refused the user "alice".
const sampleFailedLogins = 3

// sampleBulk is a value that is too large to go through the journal.
var sampleBulk = strings.Repeat("x", 300<<10)
