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

	"github.com/ikada-io/ikada/internal/testport"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The page's commands run as they stand, but for its ports, which a developer's own brokers may have.
func TestTheSecurityPageLeadsToASecuredCluster(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/security.md")
	require.NoError(t, err)
	script := `trap 'kill $(jobs -p); wait' EXIT` + "\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		script += block[1]
	}
	for _, broker := range []string{"1", "2", "3"} {
		ports, err := testport.Reserve()
		require.NoError(t, err)
		t.Cleanup(func() { _ = ports.Release() })
		script = strings.NewReplacer("localhost:"+broker+"9092", strings.Replace(ports.Addr(0), "127.0.0.1", "localhost", 1),
			"localhost:"+broker+"9093", strings.Replace(ports.Addr(1), "127.0.0.1", "localhost", 1)).Replace(script)
	}
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "ikada")))

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := harness.Command(ctx, "bash", "-e", "-c", script)
	shell.Dir, shell.Env = dir, append(shell.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	printed, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	require.Regexp(t, `\nhello\n.*User:shop is not authorized: it needs DELETE on this TOPIC\nrefused\n$`, string(printed))
	log, err := os.ReadFile(filepath.Join(dir, "1.log"))
	require.NoError(t, err)
	require.NotRegexp(t, "no effect|gets past|unknown setting", string(log))
}
