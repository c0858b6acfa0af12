package api

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/subject"
	"github.com/ikada-io/ikada/internal/version"
)

func TestASubjectIsNamedAsBeforeUntilTheLevelIsRaised(t *testing.T) {
	spellings := subject.Spellings{Java: `CN=app\#1`, Java17: `CN=app\#1`, Former: `CN=app#1`}
	principals := func(rules string, level int32) []string {
		settings, err := config.Load(config.Sources{Overrides: map[string]string{
			"listeners": "SSL://localhost:1", "ssl.keystore.location": "unread.pem", "ssl.principal.mapping.rules": rules,
		}})
		require.NoError(t, err)
		return principalsOf(spellings, settings.Protection("SSL").Mapping, level)
	}
	require.Equal(t, []string{`User:CN=app#1`, `User:CN=app\#1`}, principals("DEFAULT", version.LevelJavaSubjects-1))
	require.Equal(t, []string{`User:CN=app\#1`, `User:CN=app#1`}, principals("DEFAULT", version.LevelJavaSubjects))
	require.Equal(t, []string{`User:app`}, principals("RULE:CN=([a-z]+).*/$1/", version.LevelJavaSubjects))
	require.Equal(t, []string{`User:1`}, principals("RULE:CN=app#(.*)/$1/", version.LevelJavaSubjects), "the rule fits only the former spelling")
	require.Nil(t, principals("RULE:O=(.*)/$1/", version.LevelJavaSubjects))
}
