package fdbudget

import (
	"context"
	"io"

	"github.com/ikada-io/ikada/internal/vfs"
)

// FS returns a file system on which every operation that needs a descriptor waits until it gets one.
func (a *Account) FS(files vfs.FS) vfs.FS { return waitingFS{files, a} }

// Retry is for a library that opens files without going through files. If that came from Account.FS,
// Retry repeats the operation while it finds no descriptor, and otherwise it runs it once.
func Retry(files vfs.FS, operation func() error) error {
	if waiting, ok := files.(waitingFS); ok {
		return waiting.account.retry(operation)
	}
	return operation()
}

type waitingFS struct {
	vfs.FS
	account *Account
}

func (w waitingFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	return waitOut(context.Background(), w.account, func() (vfs.File, error) { return w.FS.Open(path, mode) })
}

func (w waitingFS) ReadAll(path string) ([]byte, error) {
	return waitOut(context.Background(), w.account, func() ([]byte, error) { return w.FS.ReadAll(path) })
}

func (w waitingFS) List(dir string) ([]vfs.Entry, error) {
	return waitOut(context.Background(), w.account, func() ([]vfs.Entry, error) { return w.FS.List(dir) })
}

func (w waitingFS) Lock(path string) (io.Closer, error) {
	return waitOut(context.Background(), w.account, func() (io.Closer, error) { return w.FS.Lock(path) })
}

// Remove needs a descriptor for each level of a tree.
func (w waitingFS) Remove(path string) error {
	return w.account.retry(func() error { return w.FS.Remove(path) })
}

// SyncDir never repeats a sync, because a shortage fails it before that, when it opens the directory.
func (w waitingFS) SyncDir(dir string) error {
	return w.account.retry(func() error { return w.FS.SyncDir(dir) })
}
