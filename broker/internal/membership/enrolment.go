package membership

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// The enrolment is stored in the first data directory as
//
//	CRC-32 of the rest, uint32 | CBOR
const enrolmentFile = "enrolment"

// enrolment says whose the partition data is, for the day when the metadata store cannot. While
// the store is sound this is only a copy.
type enrolment struct {
	Identity  raftfsm.Identity           `cbor:"1,keyasint"`
	Addresses map[metadata.NodeID]string `cbor:"2,keyasint,omitempty"`
}

func (n *Node) enrolmentPath() string {
	return filepath.Join(n.options.Settings.Node().LogDirs[0], enrolmentFile)
}

// enrol brings the copy up to date. A node has no partition data until it has a broker ID.
func (n *Node) enrol() error {
	n.enrolling.Lock()
	defer n.enrolling.Unlock()
	identity := n.store.Identity()
	if identity.Broker == metadata.NoBroker {
		return nil
	}
	data, err := frame.Marshal(crc32.Size, enrolment{identity, n.book.Addresses()})
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	if stored, _ := os.ReadFile(n.enrolmentPath()); bytes.Equal(stored, data) {
		return nil
	}
	return vfs.ReplaceFile(vfs.OS{}, n.enrolmentPath(), data)
}

func readEnrolment(path string) (e enrolment, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return e, err
	}
	if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return e, fmt.Errorf("%s is damaged too", path)
	}
	return e, frame.Unmarshal(data[crc32.Size:], &e)
}

// openOrRenewStore replaces a store that is damaged or lost. The node in the new one is a stranger,
// so it neither votes nor has its logs trusted on the old one's account. It is in the cluster
// from the start, so it can neither found one nor join another.
func (n *Node) openOrRenewStore() (err error) {
	settings := n.options.Settings.Node()
	n.store, err = raftfsm.OpenStore(settings.MetadataDir)
	loss, damaged := err, errors.Is(err, raftfsm.ErrDamaged)
	switch {
	case err == nil && n.store.Identity().Cluster == "":
		loss = fmt.Errorf("the metadata store in %s is missing", settings.MetadataDir)
	case !damaged:
		return err
	}
	former, err := readEnrolment(n.enrolmentPath())
	switch {
	case errors.Is(err, fs.ErrNotExist) && !damaged:
		return nil // a new node
	case err != nil:
		return fmt.Errorf("%w, and nothing says which cluster this broker is of (%w); "+
			"remove both, and start it with its broker.id and --join", loss, err)
	case len(former.Addresses)+len(n.seeds) == 0:
		return fmt.Errorf("%w, and no other broker of cluster %s is known to have a copy; name one with --join, "+
			"or restore a backup with `ikada cluster recover`", loss, former.Identity.Cluster)
	}
	kept := zap.Skip()
	if damaged {
		aside := settings.MetadataDir + ".damaged." + time.Now().UTC().Format("20060102T150405.000Z")
		if err = os.Rename(settings.MetadataDir, aside); err == nil {
			n.store, err = raftfsm.OpenStore(settings.MetadataDir)
		}
		if kept = zap.String("kept", aside); err != nil {
			return errors.Join(loss, err)
		}
	}
	n.logger.Warn("rejoining the cluster as a new node, to copy the metadata from the other brokers", zap.NamedError("reason", loss), kept)
	if err := n.store.SaveAddresses(former.Addresses); err != nil {
		return err
	}
	return n.store.Update(func(identity *raftfsm.Identity) {
		former.Identity.Node, former.Identity.Founders = identity.Node, 0
		*identity = former.Identity
	})
}
