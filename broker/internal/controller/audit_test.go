package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// newDecidingController returns a controller that has only what decisionOf needs.
func newDecidingController(settings *config.Settings) *activeController {
	return &activeController{Options: Options{Settings: settings, Rand: env.SeededRand(1)}, heartbeats: newHeartbeatTracker(time.Second)}
}

func defaultSettings(t *testing.T) *config.Settings {
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	return settings
}

func TestAChangeAndItsAuditEventShareADraft(t *testing.T) {
	t.Parallel()
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: version.LevelAudit}}})
	a, d := newDecidingController(defaultSettings(t)), decide.NewDraft(decide.Inputs{Image: image})
	addUser := func(request uint64, name string, addsMetadata bool) error {
		return d.Run(a.decisionOf(request, &client.Call{
			AddsMetadata: addsMetadata, Actor: &audit.Actor{User: "User:admin"}, EncodeResult: func() ([]byte, error) { return []byte{1}, nil },
			Decide: func(d *decide.Draft) error {
				_, err := decide.AlterUsers(d, []decide.UserChange{{Name: name, Set: []metadata.Credential{{Mechanism: metadata.ScramSHA256}}}})
				return err
			},
		}, new([]byte)))
	}
	require.NoError(t, addUser(1, "alice", true))
	require.NoError(t, addUser(1, "alice", true))
	entries := slices.Collect(d.Image().AuditBacklog(audit.Changes).Entries())
	require.Len(t, entries, 1, "a repeated request has no second event")
	require.Equal(t, [2]string{"User:admin", "alice"}, [2]string{entries[0].Event.User, entries[0].Event.Name})

	decide.AuditChanges(d, slices.Repeat([]audit.Event{{Error: strings.Repeat("x", 1<<20)}}, 64))
	require.ErrorIs(t, addUser(2, "bob", true), kerr.KafkaStorageError)
	require.Nil(t, d.Image().User("bob"))
	require.NoError(t, addUser(3, "carol", false), "what may bring the topic back still works")
	require.EqualValues(t, 66, d.Image().AuditBacklog(audit.Changes).Last)
}
