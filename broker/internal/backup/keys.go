package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/secret"
)

// storeKeyBytes is the size of metadata.RemoteStore.Key.
const storeKeyBytes = 32

// sealingKeys returns the operator's keys, each of which opens a new snapshot. The key file is read each time, so that
// a rotation needs no restart.
func (s *Service) sealingKeys() (secret.Secrets, error) {
	if path := config.RemoteKeyFile.Get(s.Settings); path != "" {
		return secret.ReadAs(s.Env.FS, path, fmt.Sprintf("cannot read the backup's key on broker %d (cluster.remote.key.file)", s.Self.ID))
	}
	if len(s.Secrets) == 0 {
		return nil, errors.New("a backup is encrypted, and this broker has neither cluster.remote.key.file nor cluster.secret.file")
	}
	return s.Secrets, nil
}

// openingKeys returns every key that this broker has, since a backup may be older than the key file.
func (s *Service) openingKeys() (secret.Secrets, error) {
	if config.RemoteKeyFile.Get(s.Settings) == "" {
		return s.Secrets, nil
	}
	keys, err := s.sealingKeys()
	return slices.Concat(keys, s.Secrets), err
}

// keyID names a key in messages, and gives nothing of it away.
func keyID(key string) string {
	sum := sha256.Sum256([]byte("ikada backup key ID: " + key))
	return hex.EncodeToString(sum[:4])
}

// keyIDs returns the IDs of some keys, sorted.
func keyIDs(keys secret.Secrets) (ids []string) {
	for _, key := range keys {
		ids = append(ids, keyID(key))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// checkKeysAgree fails if a broker that names the store has none of some keys. The backup could otherwise change to a
// key that the operator does not keep, merely because the broker with that one has become the controller.
func (s *Service) checkKeysAgree(ctx context.Context, ids []string) error {
	var brokers []int32
	for broker := range s.Cluster.Image().Brokers() {
		if isUp(broker) {
			brokers = append(brokers, broker.ID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, a := range s.askEach(ctx, brokers, func(int32) PeerRequest { return PeerRequest{} }) {
		if a.err == nil && a.URL != "" && !sharesKey(ids, a.Keys) {
			return refusal("brokers %d and %d have different keys for the backup (%v and %v); give every broker the same cluster.remote.key.file", s.Self.ID, a.broker, ids, a.Keys)
		}
	}
	return nil
}

func sharesKey(ids, others []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(others, id) })
}
