package harness

import (
	"errors"
	"os"
	"testing"
)

// keepVariable, when set in the environment, keeps the files of a failed test's cluster.
const keepVariable = "HARNESS_KEEP"

// Prepare lays out a cluster that is closed when the test ends. The test fails
// if [Cluster.Check] does, and a failed test shows the end of each broker's log.
func Prepare(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(c.Kill(), c.Check(), c.releasePorts()); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("broker logs (%s=1 keeps them whole, with the data):\n%s", keepVariable, c.LogTails())
			if os.Getenv(keepVariable) != "" {
				t.Logf("kept %s", c.dir)
				return
			}
		}
		if err := os.RemoveAll(c.dir); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Run is Prepare followed by Start: it returns a cluster that is ready.
func Run(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := Prepare(t, opts)
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}
