package harness

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// keepVariable, when set in the environment, keeps the files of a failed test's cluster.
const keepVariable = "HARNESS_KEEP"

// Prepare returns a cluster that has not started, and closes it when the test ends. The test fails if
// [Cluster.Check] does, and a failed test shows the end of each broker's log.
func Prepare(t testing.TB, opts Options) *Cluster {
	t.Helper()
	// The first call schedules the removal of all the test's temporary directories. Making it here puts that
	// after the brokers have ended, which matters for one that the test has given such a directory.
	t.TempDir()
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	c.pollInterval = 50 * time.Millisecond // tests start many brokers at once, and time none of them
	t.Cleanup(func() {
		if err := c.CloseKeepingFiles(); err != nil {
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

// Sandboxed runs body in a second process, which runs only this test, in a sandbox
// such as [EnterSandbox] makes. What the test does before the call is done in both.
// Ikada is built first, and so are the other systems named. Where there can be no
// sandbox the test is skipped, except for root on Linux, as in CI: there it fails.
func Sandboxed(t *testing.T, body func(), systems ...System) {
	t.Helper()
	if inSandbox() {
		if err := raiseLoopback(); err != nil {
			t.Fatal(err)
		}
		body()
		return
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd, err := sandboxCommand(t.Context(), append(systems, Ikada),
		"-test.v", "-test.run="+only, "-test.timeout="+flag.Lookup("test.timeout").Value.String())
	if errors.Is(err, errNoSandbox) && (runtime.GOOS != "linux" || os.Geteuid() != 0) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread() // the parent-death signal follows the thread that forked
	defer runtime.UnlockOSThread()
	output, err := cmd.CombinedOutput()
	t.Logf("in the sandbox:\n%s", output)
	switch {
	case err != nil:
		t.Fatal(err)
	case strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		t.SkipNow()
	case !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Fatal("the test did not run in the sandbox")
	}
}
