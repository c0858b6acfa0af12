package nemesis

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARunSaysWhichFaultsItCannotHave(t *testing.T) {
	names, notes := Limits{}.All()
	require.Empty(t, notes)
	require.Subset(t, names, []string{"power-cut-all", "full-disk", "slow-disk", "delay-links"})
	require.NotContains(t, names, "lose-tail")

	limited := Limits{Disks: errors.New("no root")}
	names, notes = limited.All()
	require.Subset(t, names, []string{"lose-tail", "lose-all-tails", "corrupt-journal", "delay-links"})
	require.NoError(t, limited.Allow(names))
	require.Equal(t, []string{
		"this run has no slow-disk, hang-disk, full-disk, no-space, fail-disk, power-cut, power-cut-two, power-cut-several, power-cut-all: no root",
		"power cuts are only imitated on the files",
	}, notes)
	require.EqualError(t, limited.Allow([]string{"kill", "full-disk"}), "the fault full-disk is not possible: no root")

	_, notes = Limits{SlowLinks: errors.New("no device"), Outages: errors.New("no syncs")}.All()
	require.Equal(t, []string{
		"this run has no delay-links, narrow-links: no device",
		"this run has no power-cut-several, power-cut-all: no syncs",
	}, notes)
}
