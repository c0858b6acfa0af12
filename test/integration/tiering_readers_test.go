package integration_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestTheConsoleReadsTieredRecordsOrSaysWhyNot(t *testing.T) {
	c := newTiering(t, 1, "local.retention.ms=1", "segment.ms=1")
	c.writeValues("t", "value-a", "value-b")
	c.awaitOffloaded(2)
	putBack := c.hideSegments()
	require.Contains(t, c.mustGet(1, "/api/v1/topics/t/records?from=0"), "partition 0 cannot be read from offset 0 on: the records there are only in the object store")
	require.Equal(t, []int32{0}, c.api(1).readRecords("t", "", true, 50, 0).Unread)
	putBack()
	require.Equal(t, []string{"value-b", "value-a"}, c.api(1).readRecords("t", "", true, 50).values())
	eventually.NoError(t, func(context.Context) error {
		if page := c.mustGet(1, "/api/v1/topics/t/records?from=0"); !strings.Contains(page, "value-a") || !strings.Contains(page, "value-b") {
			return errors.New("the page lacks the records")
		}
		return nil
	})
}

func TestVerifyingALinkReadsTheSourcesTieredRecordsOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	source := newTiering(t, 1, "segment.ms=1")
	source.writeValues("t", "a", "b")
	l := linked{newCluster(t, 1, quickSync).adminClient(), source.adminClient}
	l.create()
	l.awaitCopied("t")
	_, err := source.kafka.AlterTopicConfigs(testContext(t), []kadm.AlterConfig{{Name: "local.retention.ms", Value: new("1")}}, "t")
	require.NoError(t, err)
	source.awaitOffloaded(2)
	putBack := source.hideSegments()
	require.Contains(t, strings.Join(l.verify().Differences, "\n"), "not compared from offset 0 on: at the source, the records there are only in the object store")
	putBack()
	eventually.True(t, "the records are compared", func() bool {
		result := l.verify()
		return len(result.Differences) == 0 && result.Records == 2
	})
}

// hideSegments makes the store lack every segment of a partition 0.
func (c tiering) hideSegments() (putBack func()) {
	segments, err := filepath.Glob(filepath.Join(c.dir, "topics", "*", "0", "*.log"))
	require.NoError(c.t, err)
	rename := func(from, to string) {
		for _, segment := range segments {
			require.NoError(c.t, os.Rename(segment+from, segment+to))
		}
	}
	rename("", ".away")
	return func() { rename(".away", "") }
}
