package httpapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFlagsAreRewrittenButNotCommandsOrNames(t *testing.T) {
	for sentence, want := range map[string]string{
		`--topics "a --source" is invalid`:                      `the choice of topics "a --source" is invalid`,
		"topic a--topics: see --source-config, or --source":     "topic a--topics: see the credentials, or the source",
		"give it again with 'ikada link alter --source-config'": "give it again with 'ikada link alter --source-config'",
	} {
		assert.Equal(t, want, withoutFlags(sentence))
	}
}
