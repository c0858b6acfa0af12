package config

import (
	"os/user"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clustersecret "github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

func TestAFileThatIsASecretIsRefusedUnquoted(t *testing.T) {
	for _, text := range []string{
		clustersecret.New() + "\n", "# switched\n" + clustersecret.New() + "\n" + clustersecret.New(), testcert.NewAuthority("x").KeyPEM(),
		"hunter2", "aHVudGVyMg==\n", "alice:hunter2", "hunter2 horse staple", "hunter.two", "eyJhbGc.eyJzdWI.c2lnbg", "hunter2=caf\xe9", "hunter2=\\u12",
		`{"token": "hunter2"}`, "export ADMIN_PW=hunter2",
	} {
		path := write(t, text)
		_, brokerErr := Load(Sources{File: path})
		_, clientErr := LoadClient(path)
		for _, err := range []error{brokerErr, clientErr} {
			require.ErrorContains(t, err, "cannot read the", text)
			for _, word := range firstWord.FindAllString(strings.ToLower(text), -1) {
				if len(word) > 6 {
					assert.NotContains(t, strings.ToLower(err.Error()), word)
				}
			}
		}
	}
}

func TestAStrayLineIsReportedByItsNumber(t *testing.T) {
	s := loadLines(t, "num.partitions=2 # hunter2 aHVudGVyMg==")
	assert.Regexp(t, `^warning: the line at \S+:4 is not a setting.*\nwarning: the line at \S+:3 is not a setting.*\n$`, noticeText(s))
}

func TestAClientsFileStartsNoBroker(t *testing.T) {
	_, err := Load(Sources{File: write(t, "bootstrap.servers=a:1\nsecurity.protocol=SSL\nssl.truststore.location=ca.pem\n")})
	assert.ErrorContains(t, err, "a client's file")
}

func TestATildeIsAHomeDirectoryInEveryPath(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	paths := 0
	for key, row := range byKey {
		if strings.HasSuffix(key, ".location") || strings.HasSuffix(key, ".file") || strings.HasSuffix(key, ".dir") || strings.HasSuffix(key, ".dirs") {
			_, normal, _ := row.parse("~/a")
			assert.Equal(t, "/home/me/a", normal, key)
			paths++
		}
	}
	assert.GreaterOrEqual(t, paths, 8)
	root, err := user.Lookup("root")
	require.NoError(t, err)
	assert.Equal(t, []string{"/home/me", root.HomeDir + "/b", "c/~"}, loadLines(t, "log.dirs=~,~root/b,c/~").Node().LogDirs)
	_, err = Load(Sources{Overrides: map[string]string{"log.dirs": "~no-such-user/a"}})
	assert.ErrorContains(t, err, "a home directory that is known")
}
