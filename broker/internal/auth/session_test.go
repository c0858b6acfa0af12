package auth

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	scramclient "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// logIn runs a client's login as alice. Each step sees the next of the images, or else the last.
func logIn(t *testing.T, mechanism sasl.Mechanism, images ...*metadata.Image) (Session, error) {
	e := NewExchange(mechanism.Name())
	client, message, err := mechanism.Authenticate(t.Context(), "")
	for step := 0; err == nil && !e.Done; step++ {
		var answer string
		if answer, err = e.Step(images[min(step, len(images)-1)], string(message)); err == nil {
			_, message, err = client.Challenge([]byte(answer))
		}
	}
	return e.Session, err
}

func clientsWith(password string) []sasl.Mechanism {
	login := scramclient.Auth{User: "alice", Pass: password}
	return []sasl.Mechanism{login.AsSha256Mechanism(), login.AsSha512Mechanism(), plain.Auth{User: "alice", Pass: password}.AsMechanism()}
}

func TestASessionLastsAsLongAsItsPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, rotated := imageWithAlice(t), metadata.User{Name: "alice"}
		for i, c := range before.User("alice").Credentials {
			salted, err := scram.Mechanisms[i].SaltPassword("next", c.Salt, c.Iterations)
			require.NoError(t, err)
			next := NewCredential(scram.Mechanisms[i], salted, c.Salt, c.Iterations)
			next.Old = &metadata.OldPassword{StoredKey: c.StoredKey, ServerKey: c.ServerKey, UntilMillis: time.Now().Add(time.Hour).UnixMilli()}
			rotated.Credentials = append(rotated.Credentials, next)
		}
		both, _ := before.Apply(2, []metadata.Record{{User: &rotated}})
		for _, client := range clientsWith("secret") {
			session, err := logIn(t, client, before)
			require.NoError(t, err)
			assert.NoError(t, session.Check(both, time.Now()))
			assert.ErrorIs(t, session.Check(both, time.Now().Add(time.Hour)), errPasswordChanged)
			assert.ErrorIs(t, session.Check(imageWithAlice(t), time.Now()), errPasswordChanged, "a user who was created anew")
			assert.ErrorIs(t, session.Check(metadata.NewImage(), time.Now()), errUserDeleted)
			_, err = logIn(t, client, both)
			assert.NoError(t, err)
		}
		_, err := logIn(t, clientsWith("secret")[0], before, metadata.NewImage())
		assert.ErrorIs(t, err, errCredentials, "the user was deleted between the two steps")

		time.Sleep(time.Hour)
		for i, client := range clientsWith("secret") {
			_, err := logIn(t, client, both)
			assert.ErrorIs(t, err, errCredentials)
			_, err = logIn(t, clientsWith("next")[i], both)
			assert.NoError(t, err)
		}
	})
}

func TestTheBearerMessage(t *testing.T) {
	step := func(message string) (*Exchange, error) {
		e := NewExchange(OAuthBearer)
		return e, e.StepBearer(message, func(token string) (Token, error) { return Token{Subject: token}, nil })
	}
	for _, message := range []string{BearerMessage("a,b"), "y,a=a=2Cb,\x01trace=1\x01auth=bearer  a,b\x01x=\x01\x01", "n,a=a,b,\x01auth=Bearer a,b\x01\x01"} {
		e, err := step(message)
		require.NoError(t, err, "%q", message)
		require.True(t, e.Done && e.User == "a,b")
	}
	for message, want := range map[string]string{
		"": "garbled", "\x01": "garbled", BearerMessage(""): "garbled", "n,,\x01auth=Bearer a\x01": "garbled", "n,,\x01auth=Basic a\x01\x01": "garbled",
		"p=tls-unique,,\x01auth=Bearer a\x01\x01": "garbled", BearerMessage("a\x01auth=Bearer b"): "garbled",
		"n,a=admin,\x01auth=Bearer a\x01\x01": "authorization ID", BearerMessage("*"): "a meaning of its own", BearerMessage("ANONYMOUS"): "a meaning of its own",
	} {
		e, err := step(message)
		assert.ErrorContains(t, err, want, "%q", message)
		assert.False(t, e.Done)
	}
}
