package websession

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// FileName is the file, beside a broker's metadata directory, that holds the state.
const FileName = "__cluster_metadata.sessions"

// state is what a broker knows of sessions.
type state struct {
	Ended logouts `cbor:"1,keyasint,omitempty"`
	// Key seals the tickets of a broker that has no cluster secret.
	Key string `cbor:"2,keyasint,omitempty"`
	// NotBefore, in Unix nanoseconds, is when the file was found unreadable. Any earlier session may have been logged out.
	NotBefore int64 `cbor:"3,keyasint,omitempty"`
}

func (s *Store) load() {
	data, err := vfs.ReadFile(s.Env.FS, s.Path)
	if err == nil {
		err = frame.Open(data, &s.state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Logger.Warn("cannot read the console's logouts, so its users must log in again", zap.String("file", s.Path), zap.Error(err))
		s.state = state{NotBefore: time.Now().UnixNano()}
		if s.isShared() {
			s.changed()
		}
	}
	if s.state.Ended == nil {
		s.state.Ended = logouts{}
	}
}

// keepSaving writes the file after each change. No request writes it, so that a disk that hangs holds up none for long.
func (s *Store) keepSaving(ctx context.Context) {
	for {
		select {
		case <-s.saveWanted:
		case <-ctx.Done():
			return
		}
		err := s.save()
		if err != nil {
			s.Logger.Warn("cannot store the console's sessions, and will keep trying", zap.String("file", s.Path), zap.Error(err))
		}
		for err != nil && notify.Sleep(ctx, retryInterval, nil) {
			err = s.save()
		}
	}
}

func (s *Store) save() error {
	s.mu.Lock()
	data, revision := frame.Seal(s.state), s.revision
	s.mu.Unlock()
	if err := vfs.ReplaceFile(s.Env.FS, s.Path, data); err != nil {
		return err
	}
	s.mu.Lock()
	s.saved = revision
	s.mu.Unlock()
	s.savedSignal.Raise()
	return nil
}

// awaitSaved reports whether the present state has reached the disk in time.
func (s *Store) awaitSaved(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	s.mu.Lock()
	wanted := s.revision
	s.mu.Unlock()
	return notify.Until(ctx, s.savedSignal.Next, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.saved >= wanted
	}) == nil
}
