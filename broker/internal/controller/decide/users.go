package decide

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const maxUsers = 100_000

// UserChange is applied whole or not at all.
type UserChange struct {
	Name   string                `cbor:"1,keyasint"`
	Set    []metadata.Credential `cbor:"2,keyasint,omitempty"`
	Remove []metadata.Mechanism  `cbor:"3,keyasint,omitempty"`
}

func CreateFirstUser(d *Draft, user metadata.User) (None, error) {
	if d.image.UserCount() == 0 {
		d.write(metadata.Record{User: &user})
	}
	return None{}, nil
}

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
		kept := slices.DeleteFunc(slices.Clone(present), func(c metadata.Credential) bool { return slices.Contains(change.Remove, c.Mechanism) })
		if len(present)-len(kept) < len(change.Remove) {
			refusals[i] = kafkaerr.New(kerr.ResourceNotFound, "user %.300q has no such credential to delete", change.Name)
			continue
		}
		// Of two for one mechanism the stable sort keeps the new one first, and so Compact keeps it.
		credentials := slices.Concat(change.Set, kept)
		slices.SortStableFunc(credentials, func(a, b metadata.Credential) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		credentials = slices.CompactFunc(credentials, func(a, b metadata.Credential) bool { return a.Mechanism == b.Mechanism })
		records = append(records, metadata.Record{User: &metadata.User{Name: change.Name, Credentials: credentials}})
	}
	d.write(records...)
	return refusals, nil
}
