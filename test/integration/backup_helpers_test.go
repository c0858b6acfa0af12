package integration_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// quickBackups is for tests that wait for the cluster to back up by itself. In the others only a command does.
const quickBackups = "cluster.remote.interval.ms=400"

// backupDir is a store in a directory, with the key of its backup.
type backupDir struct {
	t            *testing.T
	dir, keyFile string
}

func newBackupDir(t *testing.T) backupDir {
	return backupDir{t, t.TempDir(), writeFile(t, secret.New())}
}

func (d backupDir) url() string { return "file://" + d.dir }

func (d backupDir) keySetting() string { return "cluster.remote.key.file=" + d.keyFile }

// settings are those of a cluster that backs up to the store.
func (d backupDir) settings(more ...string) []string {
	return append([]string{"cluster.remote.url=" + d.url(), d.keySetting()}, more...)
}

// owner starts a cluster that backs up to the store, and reader one that only has its key.
func (d backupDir) owner(brokers int32, settings ...string) adminClient {
	return newCluster(d.t, brokers, d.settings(settings...)...).adminClient()
}

func (d backupDir) reader(brokers int32, settings ...string) adminClient {
	return newCluster(d.t, brokers, append(settings, d.keySetting())...).adminClient()
}

// objects returns the contents of the store by key.
func (d backupDir) objects() map[string]string {
	objects := map[string]string{}
	require.NoError(d.t, fs.WalkDir(os.DirFS(d.dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(d.dir, key))
		objects[key] = string(data)
		return err
	}))
	return objects
}

// paths returns the files that match a pattern of keys, in order.
func (d backupDir) paths(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(d.dir, pattern))
	require.NoError(d.t, err)
	return paths
}

// damageLast changes a byte of the last object that matches a pattern.
func (d backupDir) damageLast(pattern string) {
	paths := d.paths(pattern)
	require.NotEmpty(d.t, paths)
	data, err := os.ReadFile(paths[len(paths)-1])
	require.NoError(d.t, err)
	data[len(data)/2] ^= 1
	require.NoError(d.t, os.WriteFile(paths[len(paths)-1], data, 0o600))
}

func (o adminClient) backUp() {
	o.t.Helper()
	_, err := o.ikada.BackUpNow(testContext(o.t))
	require.NoError(o.t, err)
}

func (o adminClient) sweepBackup() admin.BackupRun {
	o.t.Helper()
	run, err := o.ikada.SweepBackup(testContext(o.t))
	require.NoError(o.t, err)
	return run
}

func (o adminClient) backupStatus() admin.BackupStatus {
	o.t.Helper()
	status, err := o.ikada.BackupStatus(testContext(o.t))
	require.NoError(o.t, err)
	return status
}

func (o adminClient) awaitBackup(what string, holds func(admin.BackupStatus) bool) {
	o.t.Helper()
	eventually.NoError(o.t, func(ctx context.Context) error {
		status, err := o.ikada.BackupStatus(ctx)
		if err == nil && !holds(status) {
			return fmt.Errorf("not yet: %s, in %+v", what, status)
		}
		return err
	})
}

func (o adminClient) awaitBackupProblem(text string) {
	o.t.Helper()
	o.awaitBackup("a problem says "+text, func(s admin.BackupStatus) bool { return strings.Contains(fmt.Sprint(s.Problems), text) })
}

func (o adminClient) awaitSoundBackup() {
	o.t.Helper()
	o.awaitBackup("the backup runs without problems", func(s admin.BackupStatus) bool { return s.Active && len(s.Problems) == 0 })
}

// backupFaults verifies the whole backup.
func (o adminClient) backupFaults() (faults []admin.BackupFault) {
	o.t.Helper()
	for check := (admin.BackupCheck{}); ; {
		page, err := o.ikada.VerifyBackup(testContext(o.t), check)
		require.NoError(o.t, err)
		if faults, check.Cursor = append(faults, page.Faults...), page.Cursor; len(page.Cursor) == 0 {
			return faults
		}
	}
}

// restoreBackup restores, and waits until the topics serve clients.
func (o adminClient) restoreBackup(request admin.RestoreRequest) admin.Restore {
	o.t.Helper()
	report, err := o.ikada.Restore(testContext(o.t), request)
	require.NoError(o.t, err)
	o.awaitBackup("every partition is restored", func(s admin.BackupStatus) bool { return len(s.Restoring) == 0 })
	return report
}

func (o adminClient) restoreError(request admin.RestoreRequest) error {
	_, err := o.ikada.Restore(testContext(o.t), request)
	return err
}

func (o adminClient) dropTopic(name string) {
	o.t.Helper()
	_, err := o.kafka.DeleteTopic(testContext(o.t), name)
	require.NoError(o.t, err)
}

// restartWith restarts a broker with one setting changed.
func (c *cluster) restartWith(id int32, key, value string) {
	c.t.Helper()
	c.stop(id)
	c.settings[id][key] = value
	c.start(id)
}
