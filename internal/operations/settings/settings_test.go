package settings

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAChangeThatCannotBeReadBackIsNoFailure(t *testing.T) {
	closed := errors.New("closed")
	r := Resource{
		title:    "the cluster",
		describe: func(context.Context) (InForce, error) { return nil, closed },
		alter:    func(context.Context, []wireEdit, bool) error { return nil },
	}
	after, unread, err := r.Change(t.Context(), nil, []Edit{{"max.connections.per.ip", new("1")}})
	require.NoError(t, err)
	require.Equal(t, "1", after.Value("max.connections.per.ip"))
	require.ErrorContains(t, unread, "are changed, but cannot be read back")
	require.ErrorIs(t, unread, closed)
}

func TestHumanUnitsReadBackExactly(t *testing.T) {
	for _, c := range [][3]string{
		{"retention.ms", "604800000", "7 d"}, {"retention.ms", "-1", "forever"}, {"log.retention.ms", "-1", "forever"},
		{"retention.bytes", "-1", "unlimited"}, {"retention.bytes", "-5", "-5"}, {"segment.bytes", "1073741824", "1 GiB"},
		{"flush.messages", "9223372036854775807", "unlimited"}, {"flush.messages", "1000", "1000"},
		{"local.retention.ms", "-2", "as retention.ms"}, {"cleanup.policy", "compact", "compact"},
	} {
		assert.Equal(t, c[2], Human(c[0], c[1]))
		for _, text := range c[1:] {
			exact, err := Exact(c[0], text)
			assert.NoError(t, err)
			assert.Equal(t, c[1], exact)
		}
	}
	for name, text := range map[string]string{"segment.ms": "forever", "retention.ms": "1 GiB", "retention.bytes": "7 d", "flush.ms": "1,000"} {
		_, err := Exact(name, text)
		assert.ErrorContains(t, err, name+" cannot be")
	}
}

func TestLosses(t *testing.T) {
	with := func(base InForce, text string) InForce {
		inForce := maps.Clone(base)
		for pair := range strings.FieldsSeq(text) {
			name, value, _ := strings.Cut(pair, "=")
			inForce[name] = Entry{Value: &value}
		}
		return inForce
	}
	defaults := with(InForce{}, "cleanup.policy=delete retention.ms=604800000 retention.bytes=-1 delete.retention.ms=86400000 min.compaction.lag.ms=0")
	for _, c := range [][3]string{
		{"", "retention.ms=3600000", "^Records older than 1 h will be deleted.$"},
		{"retention.ms=-1", "retention.ms=0", "older than 0 ms"},
		{"", "retention.bytes=1024", "larger than 1 KiB"},
		{"", "unclean.leader.election.enable=true", "may lack acknowledged records"},
		{"", "cleanup.policy=Compact", "^Compaction will delete all but"},
		{"cleanup.policy=compact", "cleanup.policy=compact,delete", "^Records older than 7 d will be deleted.$"},
		{"cleanup.policy=", "cleanup.policy=delete", "older than 7 d"},
		{"cleanup.policy=compact", "delete.retention.ms=1000", "tombstones after 1 s"},
		{"cleanup.policy=compact min.compaction.lag.ms=5000", "min.compaction.lag.ms=1000", "once they are 1 s old"},
		{"remote.storage.enable=true", "remote.storage.enable=False", "only in the object store"},
		{"", "retention.ms=-1", "^$"}, {"", "retention.ms=704800000 delete.retention.ms=1", "^$"},
		{"cleanup.policy=compact", "retention.ms=1", "^$"}, {"cleanup.policy=compact retention.ms=-1", "cleanup.policy=delete", "^$"},
	} {
		before := with(defaults, c[0])
		assert.Regexp(t, c[2], strings.Join(losses(before, with(before, c[1])), " "), c)
	}
}
