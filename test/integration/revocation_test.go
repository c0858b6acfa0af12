package integration_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func (c *cluster) deleteUser(name string) {
	c.t.Helper()
	c.mustRequest(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: name, Mechanism: 1}, {Name: name, Mechanism: 2}}})
}

// rotate changes a password, and keeps the old one for a time.
func (o adminClient) rotate(user, password string, keep time.Duration) (admin.KeptPassword, error) {
	next, err := o.ikada.Salts(testContext(o.t), user)
	require.NoError(o.t, err)
	for i, form := range next.Forms {
		m, _ := scram.Find(form.Mechanism)
		next.Forms[i].Salted, err = m.SaltPassword(password, form.Salt, form.Iterations)
		require.NoError(o.t, err)
	}
	return o.ikada.Rotate(testContext(o.t), admin.Rotation{Password: next, KeepMillis: keep.Milliseconds()})
}

func TestRevocation(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 2, "SASL_PLAINTEXT", "super.users=User:alice;User:bob;User:carol;User:dave;User:erin", "http.profiling=true")
	o := c.adminClient()
	o.createOn("orders", []int32{1, 2})
	c.addUsers("alice", "bob", "carol", "dave", "erin")
	bystander := c.dial(2).as("admin")

	t.Run("idle connections and waiting fetches end on every broker", func(*testing.T) {
		var doomed []*rawConn
		for _, user := range []string{"alice", "bob"} {
			doomed = append(doomed, c.dial(1).as(user), c.dial(2).as(user), c.dial(1).as(user).parkFetch("orders", 0))
		}
		c.deleteUser("alice")
		c.addUsers("bob") // The salt is new, so this counts as another password.
		for _, conn := range doomed {
			conn.requireClosed()
		}
		c.awaitLog("closing a client's connection .*its user has been deleted.*User:alice")
		c.awaitLog("closing a client's connection .*its password has been changed.*User:bob")
	})

	t.Run("nothing is read or written afterwards", func(t *testing.T) {
		writer := c.dial(1).as("admin")
		parked, producing := c.dial(1).as("carol").parkFetch("orders", 0), c.dial(1).as("carol")
		deletion := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "carol", Mechanism: 1}}}
		requireCode(t, nil, call[*kmsg.AlterUserSCRAMCredentialsResponse](writer, deletion).Results[0].ErrorCode)
		require.False(t, producing.answers(produceRequest("orders", 0, batchOf("late"))))
		require.Zero(t, writer.mustProduce("orders", 0, batchOf("secret")))
		parked.requireClosed()
	})

	t.Run("an HTTP request ends too", func(t *testing.T) {
		login := base64.StdEncoding.EncodeToString([]byte("dave:" + passwordOf("dave")))
		conn := c.beginHTTP("GET /debug/pprof/heap?seconds=3600 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic " + login + "\r\n\r\n")
		eventually.True(t, "the request runs", func() bool {
			return strings.Contains(c.mustGet(1, "/debug/pprof/goroutine?debug=1", "dave", passwordOf("dave")), "serveDeltaProfile")
		})
		c.deleteUser("dave")
		eventually.True(t, "the password is refused", func() bool {
			status, _ := c.get(1, "/metrics", "dave", passwordOf("dave"))
			return status == http.StatusUnauthorized
		})
		answer, err := io.ReadAll(conn)
		require.NoError(t, err)
		require.Empty(t, answer)
	})

	t.Run("users who change their own password are answered", func(t *testing.T) {
		own := kadm.NewClient(c.clientWith(append(c.as("bob"), kgo.RequestRetries(0))...))
		results, err := own.AlterUserSCRAMs(testContext(t), nil, []kadm.UpsertSCRAM{{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "new"}})
		require.NoError(t, err)
		require.NoError(t, results.Error())
	})

	t.Run("an old password is kept for a time", func(t *testing.T) {
		requireLogins := func(password string, accepted bool) {
			for _, mechanism := range mechanisms("erin", password) {
				for _, id := range c.running() {
					eventually.True(t, "the broker has the change", func() bool {
						client := c.clientWith(kgo.SASL(mechanism), kgo.SeedBrokers(c.addr(id)))
						defer client.Close()
						return (client.Ping(testContext(t)) == nil) == accepted
					})
				}
			}
		}
		earlier := c.dial(2).as("erin")
		kept, err := o.rotate("erin", "next", time.Hour)
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().Add(time.Hour), kept.Until, testTimeout)
		requireLogins("next", true)
		requireLogins(passwordOf("erin"), true)
		later, renewed := c.dial(1).as("erin"), c.dial(1)
		requireCode(t, nil, renewed.tryLogin("\x00erin\x00next").ErrorCode)
		require.True(t, earlier.answers(metadataRequest(1)))

		_, err = o.rotate("erin", "next", 500*time.Millisecond)
		require.NoError(t, err)
		earlier.requireClosed()
		later.requireClosed()
		requireLogins(passwordOf("erin"), false)
		require.True(t, renewed.answers(metadataRequest(1)))
		all, err := o.ikada.KeptPasswords(testContext(t))
		require.NoError(t, err)
		require.Empty(t, all)
		_, err = o.rotate("erin", "next", 2*admin.MaxKeepOld)
		require.ErrorIs(t, err, kerr.InvalidRequest)
	})

	require.True(t, bystander.answers(metadataRequest(1)))
}

func TestKeptPasswordsNeedTheirLevel(t *testing.T) {
	t.Parallel()
	o := openSample(t, 2).adminClient()
	o.addUsers("erin")
	_, err := o.rotate("erin", "next", time.Hour)
	require.ErrorContains(t, err, "ikada cluster upgrade finalize")
}
