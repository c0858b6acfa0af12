package decide

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// maxUsers limits the number of SCRAM users, since every broker keeps them all in memory.
const maxUsers = 100_000

// UserChange sets and removes SCRAM credentials of one user. It applies in full or not at all.
type UserChange struct {
	Name   string                `cbor:"1,keyasint"`
	Set    []metadata.Credential `cbor:"2,keyasint,omitempty"`
	Remove []metadata.Mechanism  `cbor:"3,keyasint,omitempty"`
	// KeepOld needs version.LevelKeptPasswords. If it is nil, a replaced password ends at once.
	KeepOld *KeepOld `cbor:"4,keyasint,omitempty"`
	// Exists needs version.LevelHTTPChanges. Unless it is nil, it says whether the user must exist already, or must not.
	Exists *bool `cbor:"5,keyasint,omitempty"`
}

// checkExistence takes the user's present credentials. It lets the repeat of a creation pass, which has the same random salts.
func (change UserChange) checkExistence(present []metadata.Credential) *kafkaerr.Error {
	isRepeat := func(c metadata.Credential) bool {
		return slices.ContainsFunc(change.Set, func(next metadata.Credential) bool {
			return slices.Equal(next.Salt, c.Salt) && slices.Equal(next.StoredKey, c.StoredKey)
		})
	}
	switch {
	case change.Exists == nil:
	case *change.Exists && len(present) == 0:
		return kafkaerr.New(kerr.ResourceNotFound, "user %.300q does not exist", change.Name)
	case !*change.Exists && len(present) > 0 && !slices.ContainsFunc(present, isRepeat):
		return kafkaerr.New(kerr.DuplicateResource, "user %.300q already exists", change.Name)
	}
	return nil
}

// CreateFirstUser creates the user, unless the cluster has any user already.
func CreateFirstUser(d *Draft, user metadata.User) (None, error) {
	if d.image.UserCount() == 0 {
		d.write(metadata.Record{User: &user})
	}
	return None{}, nil
}

// AlterUsers changes SCRAM credentials (KIP-554), and returns an error, or nil, for each change. No two
// changes may be for the same user.
func AlterUsers(d *Draft, changes []UserChange) ([]*kafkaerr.Error, error) {
	refusals, count := make([]*kafkaerr.Error, len(changes)), d.image.UserCount()
	var records []metadata.Record
	for i, change := range changes {
		var present []metadata.Credential
		if user := d.image.User(change.Name); user != nil {
			present = user.Credentials
		} else if count++; count > maxUsers && len(change.Set) > 0 {
			refusals[i] = kafkaerr.New(kerr.PolicyViolation, "the cluster has its limit of %d users", maxUsers)
			continue
		}
		if refusals[i] = change.checkExistence(present); refusals[i] != nil {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(present), func(c metadata.Credential) bool { return slices.Contains(change.Remove, c.Mechanism) })
		if len(present)-len(kept) < len(change.Remove) {
			refusals[i] = kafkaerr.New(kerr.ResourceNotFound, "user %.300q has no such credential to delete", change.Name)
			continue
		}
		var set []metadata.Credential
		if set, refusals[i] = withOldPasswords(change, present); refusals[i] != nil {
			continue
		}
		// A new credential replaces an old one for the same mechanism, because the stable sort leaves it
		// first and CompactFunc keeps the first.
		credentials := slices.Concat(set, kept)
		slices.SortStableFunc(credentials, func(a, b metadata.Credential) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		credentials = slices.CompactFunc(credentials, func(a, b metadata.Credential) bool { return a.Mechanism == b.Mechanism })
		records = append(records, metadata.Record{User: &metadata.User{Name: change.Name, Credentials: credentials}})
	}
	d.write(records...)
	return refusals, nil
}
