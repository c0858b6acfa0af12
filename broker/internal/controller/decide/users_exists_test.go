package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func TestAChangeMayRequireThatItsUserIsNewOrExists(t *testing.T) {
	d := NewDraft(Inputs{Image: metadata.NewImage()})
	set := func(salt string, exists bool) error {
		credential := metadata.Credential{Mechanism: metadata.ScramSHA256, Salt: []byte(salt), StoredKey: []byte("key of " + salt)}
		refusals, err := AlterUsers(d, []UserChange{{Name: "alice", Set: []metadata.Credential{credential}, Exists: &exists}})
		require.NoError(t, err)
		if refusals[0] == nil {
			return nil
		}
		return refusals[0]
	}
	require.ErrorIs(t, set("a", true), kerr.ResourceNotFound)
	require.NoError(t, set("b", false))
	require.NoError(t, set("b", false), "a repeat")
	require.ErrorIs(t, set("c", false), kerr.DuplicateResource)
	require.Equal(t, []byte("b"), d.Image().User("alice").Credentials[0].Salt)
	require.NoError(t, set("d", true))
}
