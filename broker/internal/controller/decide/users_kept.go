package decide

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// KeepOld asks that the passwords which a UserChange replaces stay valid. Its times are in Unix time, by the
// clock of the broker that received the request.
type KeepOld struct {
	NowMillis   int64 `cbor:"1,keyasint"`
	UntilMillis int64 `cbor:"2,keyasint"`
}

// ErrNoPasswordToKeep is the refusal to keep the old password of a user who does not exist.
func ErrNoPasswordToKeep(user string) *kafkaerr.Error {
	return kafkaerr.New(kerr.ResourceNotFound, "user %.300q does not exist, and so has no old password to keep", user)
}

// withOldPasswords returns the credentials that a change sets, each with the old password that it is to keep.
//
// Only one old password is kept. Setting the present password again changes only the time for the old one, so
// that a repeated command does not end it early. It never brings back one whose time is over.
func withOldPasswords(change UserChange, present []metadata.Credential) ([]metadata.Credential, *kafkaerr.Error) {
	keep := change.KeepOld
	if keep == nil {
		return change.Set, nil
	} else if len(present) == 0 {
		return nil, ErrNoPasswordToKeep(change.Name)
	}
	for _, c := range present {
		if !slices.ContainsFunc(change.Set, func(next metadata.Credential) bool { return next.Mechanism == c.Mechanism }) {
			return nil, kafkaerr.New(kerr.UnacceptableCredential,
				"the new password of user %.300q must be given for each of its mechanisms, or the old one would never end", change.Name)
		}
	}
	set := slices.Clone(change.Set)
	for i, next := range set {
		at := slices.IndexFunc(present, func(c metadata.Credential) bool { return c.Mechanism == next.Mechanism })
		if at < 0 {
			continue
		}
		former := present[at]
		if !slices.Equal(former.Salt, next.Salt) || former.Iterations != next.Iterations {
			return nil, kafkaerr.New(kerr.UnacceptableCredential,
				"to keep the old password, the new one needs its salt and iterations; if user %.300q was changed meanwhile, try again", change.Name)
		}
		old := &metadata.OldPassword{StoredKey: former.StoredKey, ServerKey: former.ServerKey}
		if slices.Equal(former.StoredKey, next.StoredKey) {
			old = former.OldAt(time.UnixMilli(keep.NowMillis))
		}
		if old != nil && keep.UntilMillis > keep.NowMillis {
			set[i].Old = &metadata.OldPassword{StoredKey: old.StoredKey, ServerKey: old.ServerKey, UntilMillis: keep.UntilMillis}
		}
	}
	return set, nil
}
