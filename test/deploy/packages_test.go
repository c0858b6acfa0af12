//go:build dist

package deploy_test

import (
	"debug/elf"
	"debug/macho"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func built(t *testing.T, pattern string) string {
	found, err := filepath.Glob(filepath.Join(checkout, "dist", pattern))
	require.NoError(t, err)
	require.Len(t, found, 1, "make dist builds %s", pattern)
	return found[0]
}

func firstMatch(t *testing.T, pattern, text string) string {
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	require.NotNil(t, match, pattern)
	return match[1]
}

func requireKcatIsServed(t *testing.T, ikada string) {
	run(t, "/", ikada, "cluster", "health", "--wait")
	require.Equal(t, "hello\n", run(t, "/", "sh", "-ec", "echo hello | kcat -b 127.0.0.1:9092 -t t -P; kcat -b 127.0.0.1:9092 -t t -C -e -q"))
}

func TestEveryPlatformHasAStaticBinaryAndAChecksum(t *testing.T) {
	require.Equal(t, 8, strings.Count(run(t, checkout+"/dist", "sha256sum", "--check", "SHA256SUMS"), ": OK\n"))
	for arch, want := range map[string][2]string{"amd64": {"EM_X86_64", "CpuAmd64"}, "arm64": {"EM_AARCH64", "CpuArm64"}} {
		linux, err := elf.Open(built(t, "ikada-linux-"+arch))
		require.NoError(t, err)
		defer linux.Close()
		require.Nil(t, linux.Section(".interp"))
		darwin, err := macho.Open(built(t, "ikada-darwin-"+arch))
		require.NoError(t, err)
		defer darwin.Close()
		require.Equal(t, want, [2]string{linux.Machine.String(), darwin.Cpu.String()})
	}
	listed := run(t, "", "rpm", "-qp", "--qf", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]%{PREIN}%{POSTIN}", built(t, "*.aarch64.rpm"))
	require.Regexp(t, `(?s)/etc/ikada/server.properties cn\n/usr/bin/ikada \n/usr/lib/systemd/system/ikada.service .*useradd.*chmod`, listed)
	modes := run(t, "", "rpm", "-qp", "--qf", "[%{FILENAMES} %{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME}\n]", built(t, "*.aarch64.rpm"))
	require.Regexp(t, `/etc/ikada/? drwxr-x--- root:ikada\n/etc/ikada/server.properties -rw-r----- root:ikada\n`, modes)
}

// requireSettingsArePrivate checks a new installation, and then an upgrade of one that every user can read.
func requireSettingsArePrivate(t *testing.T) {
	modes := func() string { return run(t, "/etc/ikada", "sh", "-c", "stat -c '%n %a %U:%G' . *") }
	require.Equal(t, ". 750 root:ikada\nserver.properties 640 root:ikada\n", modes())
	run(t, "/etc/ikada", "sh", "-ec", "echo '# edited' >>server.properties; touch environment; chgrp root . *; chmod 755 .; chmod 644 *")
	defer os.Remove("/etc/ikada/environment") //nolint:errcheck // the next run would say so
	run(t, "", "dpkg", "--install", built(t, "*_"+runtime.GOARCH+".deb"))
	require.Equal(t, ". 750 root:ikada\nenvironment 640 root:ikada\nserver.properties 640 root:ikada\n", modes())
}

func TestTheInstalledPackageServesKcat(t *testing.T) {
	harness.Sandboxed(t, func() {
		for _, path := range []string{"/usr/bin/ikada", "/etc/ikada", "/var/lib/ikada"} {
			_, err := os.Stat(path)
			require.ErrorIs(t, err, os.ErrNotExist, "this test would remove %s", path)
		}
		run(t, "", "dpkg", "--install", built(t, "*_"+runtime.GOARCH+".deb"))
		t.Cleanup(func() {
			require.NoError(t, exec.Command("dpkg", "--purge", "ikada").Run())
			defer os.RemoveAll("/var/lib/ikada") //nolint:errcheck // the next run would say so
			require.DirExists(t, "/var/lib/ikada/t-0", "removal keeps the data")
		})
		requireSettingsArePrivate(t)
		unit := run(t, "", "cat", "/usr/lib/systemd/system/ikada.service")
		account, err := user.Lookup(firstMatch(t, "^User=(.*)", unit))
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		serve(t, func(cmd *exec.Cmd) {
			cmd.Dir, cmd.SysProcAttr.Credential = "/", &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		}, strings.Fields(firstMatch(t, "^ExecStart=(.*)", unit))...)
		requireKcatIsServed(t, "/usr/bin/ikada")
		require.Regexp(t, `^ikada v\d`, run(t, "/", "/usr/bin/ikada", "version"))
	})
}

// clone returns a new clone of the checkout, which has only what is committed.
func clone(t *testing.T) string {
	origin, err := filepath.Abs(checkout)
	require.NoError(t, err)
	dir := t.TempDir()
	run(t, "", "git", "clone", "--quiet", "file://"+origin, dir)
	return dir
}

func TestGoInstallInACloneServesKcat(t *testing.T) {
	harness.Sandboxed(t, func() {
		source, bin := clone(t), t.TempDir()
		run(t, source, "env", "GOBIN="+bin, "go", "install", "./cmd/ikada")
		require.NoError(t, os.RemoveAll(source))
		serve(t, func(cmd *exec.Cmd) { cmd.Dir = bin }, bin+"/ikada", "dev")
		requireKcatIsServed(t, bin+"/ikada")
	})
}

func TestTheDockerfilesBuildCommandMakesWhatItCopies(t *testing.T) {
	source, file := clone(t), read(t, "Dockerfile")
	run(t, source, "sh", "-ec", firstMatch(t, "^RUN (.* go build .*)", file))
	require.Regexp(t, "^ikada ", run(t, source, "./"+firstMatch(t, `/src/(\S+) /usr/bin/ikada$`, file), "version"))
	require.DirExists(t, filepath.Join(source, firstMatch(t, `/src/(\S+) /var/lib/ikada$`, file)))
}

const foreignTest = `package shop
import (
	"testing"
	"github.com/ikada-io/ikada/broker/brokertest"
	"github.com/twmb/franz-go/pkg/kgo"
)
`

func TestAnotherModuleRunsTheManualsTest(t *testing.T) {
	module := t.TempDir()
	example := firstMatch(t, "(?s)```go\n(.*?)```", read(t, "docs/guides/go.md"))
	require.NoError(t, os.WriteFile(module+"/shop_test.go", []byte(foreignTest+example), 0o644))
	printed := run(t, module, "sh", "-ec", fmt.Sprintf("go mod init example.com/shop; go mod edit -replace github.com/ikada-io/ikada=%q; go mod tidy; go test -v", clone(t)))
	require.Contains(t, printed, "--- PASS: TestOrders")
}
