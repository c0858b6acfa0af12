package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var (
	// syncMethod matches the first line of each method of package vfs that waits for the disk.
	syncMethod = regexp.MustCompile(`(?m)^func \((\w+ )?(osFile|OS)\) Sync\w*\(.*\{`)
	// syncedWrite matches the flags that make a write wait for the disk without any such method.
	syncedWrite = regexp.MustCompile(`\b(O|RWF)_D?SYNC\b`)
)

// delaySource sleeps in a system call, which occupies a thread as a real sync does. time.Sleep would not.
const delaySource = `package vfs

import "golang.org/x/sys/unix"

func delaySync() {
	for left := unix.NsecToTimespec(%d); unix.Nanosleep(&left, &left) == unix.EINTR; {
	}
}
`

// SlowSyncBinary builds cmd/ikada from this checkout so that each sync of a file or directory through package vfs
// takes longer by delay, and returns its path. The change is an overlay, which leaves the source as it is.
func SlowSyncBinary(delay time.Duration) (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	sources, err := delayedSources(filepath.Join(root, "internal", "vfs"), delay)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "harness", "slow-sync-"+delay.String())
	binary := filepath.Join(dir, "ikada")
	return binary, withLock(binary+".lock", func() error {
		replace := map[string]string{}
		for path, source := range sources {
			replace[path] = filepath.Join(dir, filepath.Base(path)+".overlay")
			if err := os.WriteFile(replace[path], source, 0o644); err != nil {
				return err
			}
		}
		overlay := filepath.Join(dir, "overlay.json")
		encoded, err := json.Marshal(map[string]any{"Replace": replace})
		if err := errors.Join(err, os.WriteFile(overlay, encoded, 0o644)); err != nil {
			return err
		}
		return runToEnd(Command(context.Background(), "go", "build", "-C", root, "-overlay", overlay, "-buildvcs=false", "-o", binary, "./cmd/ikada"))
	})
}

// delayedSources returns the files that replace or join those of package vfs, by path. The delay follows the
// real sync, so that nothing written during it reaches the disk for free.
func delayedSources(vfsDir string, delay time.Duration) (map[string][]byte, error) {
	sources := map[string][]byte{filepath.Join(vfsDir, "delay_sync.go"): fmt.Appendf(nil, delaySource, delay.Nanoseconds())}
	for _, name := range []string{"os.go", "os_linux.go"} {
		path := filepath.Join(vfsDir, name)
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !syncMethod.Match(source) || syncedWrite.Match(source) {
			return nil, fmt.Errorf("%s no longer syncs only in methods named Sync..., so SlowSyncBinary must learn where to add the delay", path)
		}
		sources[path] = syncMethod.ReplaceAll(source, []byte("$0 defer delaySync();"))
	}
	return sources, nil
}
