package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheEarlierLinesOfARepeatedKeyAreReported(t *testing.T) {
	file := write(t, "num.partitions=1\n# comment\\\nNUM.PARTITIONS=2\nlog.dirs=/a,\\\n  /b\\\\\n\nnum.partitions = 3\n")
	s, report, err := Check(Sources{File: file})
	require.NoError(t, err)
	assert.EqualValues(t, 3, NumPartitions.Get(s))
	assert.Equal(t, []string{"/a", `/b\`}, s.Node().LogDirs)
	reason := "overridden by " + file + ":7"
	assert.Equal(t, []Ignored{{"num.partitions", file + ":1", reason}, {"num.partitions", file + ":3", reason}}, report.Ignored)
}
