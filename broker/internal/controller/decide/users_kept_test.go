package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func TestKeepingAnOldPassword(t *testing.T) {
	d := NewDraft(Inputs{Image: metadata.NewImage()})
	set := func(password, salt string, keep *KeepOld) error {
		refusals, err := AlterUsers(d, []UserChange{{Name: "alice", KeepOld: keep, Set: []metadata.Credential{
			{Mechanism: metadata.ScramSHA256, Iterations: 4096, Salt: []byte(salt), StoredKey: []byte(password), ServerKey: []byte(password)},
		}}})
		if refusals[0] != nil {
			return refusals[0]
		}
		return err
	}
	requireOld := func(password string, keep *KeepOld, wantOld string, wantUntil int64) {
		t.Helper()
		require.NoError(t, set(password, "salt", keep))
		var want *metadata.OldPassword
		if wantOld != "" {
			want = &metadata.OldPassword{StoredKey: []byte(wantOld), ServerKey: []byte(wantOld), UntilMillis: wantUntil}
		}
		require.Equal(t, want, d.Image().User("alice").Credentials[0].Old)
	}
	require.ErrorIs(t, set("a", "salt", &KeepOld{1, 10}), kerr.ResourceNotFound)
	requireOld("a", nil, "", 0)
	require.ErrorIs(t, set("b", "another salt", &KeepOld{1, 10}), kerr.UnacceptableCredential)
	requireOld("b", &KeepOld{1, 10}, "a", 10)
	requireOld("b", &KeepOld{2, 20}, "a", 20) // A repeat changes only the time.
	requireOld("b", &KeepOld{20, 30}, "", 0)  // It brings back no password that has ended.
	requireOld("c", &KeepOld{21, 40}, "b", 40)
	requireOld("d", &KeepOld{22, 50}, "c", 50)
	requireOld("d", &KeepOld{23, 23}, "", 0)
	requireOld("e", &KeepOld{24, 60}, "d", 60)
	requireOld("e", nil, "", 0)
}

func TestARotationLeavesNoMechanismWithTheOldPassword(t *testing.T) {
	d := NewDraft(Inputs{Image: metadata.NewImage()})
	old := []metadata.Credential{{Mechanism: metadata.ScramSHA256, StoredKey: []byte("a")}, {Mechanism: metadata.ScramSHA512, StoredKey: []byte("a")}}
	d.write(metadata.Record{User: &metadata.User{Name: "alice", Credentials: old}})
	refusals, err := AlterUsers(d, []UserChange{{
		Name: "alice", KeepOld: &KeepOld{1, 10}, Set: []metadata.Credential{{Mechanism: metadata.ScramSHA256, StoredKey: []byte("b")}},
	}})
	require.NoError(t, err)
	require.NotNil(t, refusals[0])
	require.ErrorIs(t, refusals[0], kerr.UnacceptableCredential)
	require.Equal(t, old, d.Image().User("alice").Credentials)
}
