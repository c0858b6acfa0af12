//go:build compat

package frameworks_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestLibrdkafkaCommitsAndAborts(t *testing.T) {
	interpreter, script := drivers.PythonScript(t, "transactions.py")
	bed := startBed(t)
	source, target := newTopic(t, bed, "source", 1), newTopic(t, bed, "target", 1)
	var records []*kgo.Record
	var copies []string
	for i := range 20 {
		records = append(records, &kgo.Record{Topic: source, Value: fmt.Appendf(nil, "record-%d", i)})
		copies = append(copies, fmt.Sprintf("RECORD-%d", i))
	}
	require.NoError(t, bed.Client(t).ProduceSync(t.Context(), records...).FirstErr())

	ctx, cancel := context.WithTimeout(t.Context(), testbed.Timeout)
	defer cancel()
	command := harness.Command(ctx, interpreter, script, bed.Bootstrap(), source, target, fmt.Sprint(len(records)))
	var stderr strings.Builder
	command.Stderr = &stderr
	offsets, err := command.Output()
	require.NoError(t, err, "%s%s", offsets, &stderr)
	assert.Equal(t, "aborted 0\ncommitted 10\naborted 10\ncommitted 20\n_FENCED 20\n", string(offsets))

	committed := slices.Concat(copies, []string{"END"})
	assert.Equal(t, committed, newReader(t, bed, target, kgo.ReadCommitted()).await(len(committed)).values())
	all := slices.Concat(copies[:10], copies[:10], copies[10:], copies[10:], []string{"ZOMBIE", "END"})
	assert.Equal(t, all, newReader(t, bed, target, kgo.ReadUncommitted()).await(len(all)).values())
}
