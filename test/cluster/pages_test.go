package cluster_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// commandsOf joins the shell blocks of a page of the manual.
func commandsOf(t *testing.T, name string) string { return strings.Join(blocksOf(t, name), "") }

func blocksOf(t *testing.T, name string) (blocks []string) {
	page, err := os.ReadFile("../../docs/guides/" + name)
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// runCommands runs them in a new directory, with ikada on the PATH.
func runCommands(t *testing.T, script string) (dir, printed string) {
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "ikada")))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := harness.Command(ctx, "bash", "-e", "-c", `trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT`+"\n"+script)
	shell.Dir, shell.Env = dir, append(shell.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir, string(output)
}

// The sandbox has the default ports free.
func TestTheQuickStartRunsAsWritten(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		_, printed := runCommands(t, commandsOf(t, "quickstart.md"))
		for _, line := range []string{"12 planks", "3 ropes", "1 sail", "2 oars"} {
			require.Equal(t, 1, strings.Count(printed, "\n"+line+"\n"), printed)
		}
		require.Regexp(t, `(?s)console is at http://127.0.0.1:9094\n.*shipyard.*53 of 53 partition\(s\) are intact`, printed)
	})
}

func TestTheQueueGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		const start = "ikada dev &\nikada cluster health --wait\n"
		_, printed := runCommands(t, start+commandsOf(t, "queues.md")+"ikada group config workers\n")
		require.Regexp(t, `errors.deadletterqueue.topic.name +dlq.jobs`, printed)
	})
}

func TestTheBackupGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		_, printed := runCommands(t, commandsOf(t, "backup.md")+"ikada backup sweep\nikada backup verify\n")
		const everything = `\n12 planks\n3 ropes\n1 sail\n2 oars\n`
		require.Regexp(t, `(?s)\n12 planks\n3 ropes\n.*/store is up to date.*/store is sound: 1 partition.*dry run.*\norders +0 +0 +2\n`+
			`([^\n]*record[^\n]*\n)?1 sail\n2 oars\n.*DELETED-TOPIC[^\n]*\norders .*`+everything+`.*topic orders.before had been deleted.*`+everything+
			`.*Swept 2 partition.*/store2 is sound`, printed)
	})
}

// The page's commands run as they stand, but for its ports, which a developer's own brokers may have.
func TestTheSecurityPageLeadsToASecuredCluster(t *testing.T) {
	t.Parallel()
	script := commandsOf(t, "security.md")
	for _, broker := range []string{"1", "2", "3"} {
		ports, err := testport.Reserve()
		require.NoError(t, err)
		t.Cleanup(func() { _ = ports.Release() })
		script = strings.NewReplacer("localhost:"+broker+"9092", strings.Replace(ports.Addr(0), "127.0.0.1", "localhost", 1),
			"localhost:"+broker+"9093", strings.Replace(ports.Addr(1), "127.0.0.1", "localhost", 1)).Replace(script)
	}
	dir, printed := runCommands(t, script)
	require.Regexp(t, `\nhello\n.*User:shop is not authorized: it needs DELETE on this TOPIC\nrefused\n$`, printed)
	log, err := os.ReadFile(filepath.Join(dir, "1.log"))
	require.NoError(t, err)
	require.NotRegexp(t, "no effect|gets past|unknown setting", string(log))
}
