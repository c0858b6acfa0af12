package raftfsm

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// A backup is stored as
//
//	"IKADAMETA" | SHA-256 of the rest | format, one byte | gzip of a header frame and a snapshot
const (
	backupMagic    = "IKADAMETA"
	backupSumEnd   = len(backupMagic) + sha256.Size
	backupFormat   = 1
	maxHeaderBytes = 1024
)

// ErrNotBackup means that the data does not start like a backup.
var ErrNotBackup = errors.New("it is not a backup of Ikada's metadata")

// Backup is a copy of the metadata that is independent of any node's log.
type Backup struct {
	Image *metadata.Image
	// Term is the Raft term in which Image was current.
	Term uint64
	// Time is when Image was last known to be current, or zero.
	Time time.Time
}

type backupHeader struct {
	Term       uint64 `cbor:"1,keyasint"`
	UnixMillis int64  `cbor:"2,keyasint"`
}

// MarshalBinary gives the contents of a backup file.
func (b Backup) MarshalBinary() ([]byte, error) {
	file := bytes.NewBuffer(append(make([]byte, backupSumEnd), backupFormat))
	body := gzip.NewWriter(file)
	if err := errors.Join(frame.Write(body, backupHeader{b.Term, b.Time.UnixMilli()}), (&state{image: b.Image}).write(body), body.Close()); err != nil {
		return nil, err
	}
	data := file.Bytes()
	sum := sha256.Sum256(data[backupSumEnd:])
	copy(data, append([]byte(backupMagic), sum[:]...))
	return data, nil
}

// UnmarshalBinary reads a backup file. It fails on one that is corrupt, or whose format or cluster level
// is too new for this binary.
func (b *Backup) UnmarshalBinary(data []byte) error {
	switch {
	case !bytes.HasPrefix(data, []byte(backupMagic)):
		return ErrNotBackup
	case len(data) <= backupSumEnd || sha256.Sum256(data[backupSumEnd:]) != [sha256.Size]byte(data[len(backupMagic):]):
		return fmt.Errorf("it is corrupt or incomplete: %w", frame.ErrCorrupt)
	case data[backupSumEnd] != backupFormat:
		return fmt.Errorf("format %d is of a newer release", data[backupSumEnd])
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data[backupSumEnd+1:]))
	if err != nil {
		return err
	}
	body := bufio.NewReader(unzipped)
	var header backupHeader
	if err := frame.Read(body, maxHeaderBytes, &header); err != nil {
		return err
	}
	restored, err := readState(body)
	if err != nil {
		return err
	}
	if restored.image.Cluster().ID == "" {
		return errors.New("it names no cluster")
	}
	*b = Backup{restored.image, header.Term, time.UnixMilli(header.UnixMillis)}
	return nil
}
