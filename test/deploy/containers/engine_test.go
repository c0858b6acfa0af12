//go:build containers && linux

package containers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	patience, pollInterval = 2 * time.Minute, 50 * time.Millisecond
	// hostAddress is the test's own address on the containers' network.
	hostAddress = "10.9.0.1"
)

// engine runs containers on a bridge in the test's sandbox, which reaches no other host.
type engine struct {
	t         *testing.T
	hostsFile string
	addresses map[string]string
	started   int
}

// inEngine runs body in a sandbox.
func inEngine(t *testing.T, body func(*engine)) {
	t.Parallel()
	require.Zero(t, os.Geteuid(), "these tests need root")
	harness.Sandboxed(t, func() {
		e := &engine{t: t, addresses: map[string]string{}}
		e.hostsFile = e.files(map[string]string{"hosts": "127.0.0.1 localhost\n"}) + "/hosts"
		e.host("sh", "-ec", "ip link add bridge0 type bridge; ip address add "+hostAddress+"/24 dev bridge0; ip link set bridge0 up")
		body(e)
	})
}

// output runs a command to its end, and returns what it has written to both outputs.
func output(cmd *exec.Cmd, input string) (string, error) {
	cmd.Stdin = strings.NewReader(input)
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

// host runs a command outside the containers, which must succeed, and returns its standard output.
func (e *engine) host(argv ...string) string {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := harness.Command(ctx, argv[0], argv[1:]...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	require.NoError(e.t, err, "%q: %s%s", argv, printed, &complaints)
	return string(printed)
}

// dir returns a new directory that every user can read.
func (e *engine) dir() string {
	dir := e.t.TempDir()
	require.NoError(e.t, os.Chmod(dir, 0o755))
	return dir
}

// files returns a new directory with these files.
func (e *engine) files(contents map[string]string) string {
	dir := e.dir()
	for name, text := range contents {
		require.NoError(e.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// address returns the address of a name, and gives it to the aliases too if the name is new.
func (e *engine) address(name string, aliases ...string) string {
	if e.addresses[name] == "" {
		e.addresses[name] = fmt.Sprint("10.9.0.", len(e.addresses)+2)
		hosts, err := os.OpenFile(e.hostsFile, os.O_APPEND|os.O_WRONLY, 0)
		require.NoError(e.t, err)
		fmt.Fprintln(hosts, e.addresses[name], name, strings.Join(aliases, " "))
		require.NoError(e.t, hosts.Close())
	}
	return e.addresses[name]
}

// publish forwards a port of the host's loopback to a container, and returns the host's address. Port 0 takes a free one.
func (e *engine) publish(hostPort, name, port string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:"+hostPort)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = listener.Close() })
	target := net.JoinHostPort(e.address(name), port)
	go func() {
		for outside, err := listener.Accept(); err == nil; outside, err = listener.Accept() {
			go forward(outside, target)
		}
	}()
	return fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port)
}

func forward(outside net.Conn, target string) {
	defer outside.Close()
	inside, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer inside.Close()
		_, _ = io.Copy(inside, outside)
	}()
	_, _ = io.Copy(outside, inside)
}

// spec is what a user says about a container.
type spec struct {
	name            string
	env             map[string]string
	mounts          map[string]mount
	entrypoint, cmd []string
	readOnly        bool
}

type container struct {
	*engine
	spec
	process
	root, logFile string
	first         *exec.Cmd
	exited        chan struct{}
}

func (e *engine) start(im *image, s spec) *container {
	c := &container{engine: e, spec: s, root: e.dir(), logFile: e.dir() + "/log", exited: make(chan struct{})}
	e.host("cp", "-a", im.root+"/.", c.root)
	c.process = process{Root: c.root, Hostname: s.name, Debian: im.debian, ReadOnly: s.readOnly, User: im.user, Mounts: map[string]mount{
		"/etc/hosts": {e.hostsFile, true}, "/dev/null": {Source: "/dev/null"}, "/dev/urandom": {Source: "/dev/urandom"},
	}}
	maps.Copy(c.Mounts, im.mounts)
	maps.Copy(c.Mounts, s.mounts)
	env := map[string]string{"HOSTNAME": s.name}
	for _, entry := range im.env {
		key, value, _ := strings.Cut(entry, "=")
		env[key] = value
	}
	maps.Copy(env, s.env)
	for _, key := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, key+"="+env[key])
	}
	switch {
	case s.entrypoint != nil:
		c.Argv = slices.Concat(s.entrypoint, s.cmd)
	case s.cmd != nil:
		c.Argv = slices.Concat(im.entrypoint, s.cmd)
	default:
		c.Argv = slices.Concat(im.entrypoint, im.cmd)
	}
	c.launch()
	return c
}

func (c *container) launch() {
	self, err := os.Executable()
	require.NoError(c.t, err)
	log, err := os.Create(c.logFile)
	require.NoError(c.t, err)
	defer log.Close()
	c.first = harness.Command(context.Background(), self)
	c.first.Env, c.first.Stdout, c.first.Stderr = []string{initVariable + "=1"}, log, log
	c.first.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS
	instructions, err := c.first.StdinPipe()
	require.NoError(c.t, err)
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The parent-death signal follows the thread that forked.
		defer runtime.UnlockOSThread()
		defer close(c.exited)
		started <- c.first.Start()
		_ = c.first.Wait() // The outcome is read from ProcessState.
	}()
	require.NoError(c.t, <-started)
	c.t.Cleanup(func() {
		_ = c.first.Process.Kill() // It may have ended.
		if <-c.exited; c.t.Failed() {
			c.t.Logf("the log of %s:\n%s", c.name, c.log())
		}
	})
	// A container that replaces another keeps its hardware address, so that no neighbour has a stale one.
	c.started++
	address := c.address(c.name)
	c.host("sh", "-ec", fmt.Sprintf(`ip link add port%[1]d type veth peer name eth0 address 02:00:00:00:00:%02[4]x netns %[2]d
		ip link set port%[1]d master bridge0 up
		nsenter --target %[2]d --net sh -ec 'ip link set lo up; ip address add %[3]s/24 dev eth0; ip link set eth0 up'`,
		c.started, c.first.Process.Pid, address, net.ParseIP(address).To4()[3]))
	require.NoError(c.t, cmp.Or(json.NewEncoder(instructions).Encode(c.process), instructions.Close()))
}

func (c *container) log() string {
	data, _ := os.ReadFile(c.logFile) // An empty log fails whatever reads it.
	return string(data)
}

// await waits for a condition, and fails at once if the container ends without it.
func (c *container) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.After(patience); !holds(); {
		select {
		case <-c.exited:
			require.True(c.t, holds(), "%s has ended before %s", c.name, what)
			return
		case <-deadline:
			c.t.Fatalf("%s: gave up waiting for %s", c.name, what)
		case <-time.After(pollInterval):
		}
	}
}

func (c *container) awaitLog(pattern string) {
	c.t.Helper()
	c.await("the log to match "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(c.log()) })
}

func (c *container) requireExit(status int) {
	c.t.Helper()
	select {
	case <-c.exited:
		require.Equal(c.t, status, c.first.ProcessState.ExitCode(), c.name)
	case <-time.After(patience):
		c.t.Fatalf("%s has not ended", c.name)
	}
}

// stop is `docker stop`, after which the container must end cleanly.
func (c *container) stop() {
	c.t.Helper()
	require.NoError(c.t, c.first.Process.Signal(syscall.SIGTERM))
	c.requireExit(0)
}

// try is `docker exec`.
func (c *container) try(input string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	user := fmt.Sprint(c.User)
	cmd := harness.Command(ctx, "nsenter", append([]string{
		"--target", fmt.Sprint(c.first.Process.Pid), "--mount", "--net", "--pid", "--uts", "--root", "--wd", "--setuid", user, "--setgid", user,
	}, argv...)...)
	cmd.Env, cmd.WaitDelay = c.Env, time.Second
	return output(cmd, input)
}

// shell runs a script in the container, which must succeed.
func (c *container) shell(script string) string {
	c.t.Helper()
	printed, err := c.try("", "bash", "-ec", script)
	require.NoError(c.t, err, "%s: %s", script, printed)
	return printed
}

// awaitCommand returns once the container's first process has entered its root.
func (c *container) awaitCommand() {
	c.await("its command", func() bool {
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", c.first.Process.Pid)) // An ended process has none.
		return strings.HasPrefix(string(argv), c.Argv[0]+"\x00")
	})
}

// copyIn puts a file of root's into the container.
func (c *container) copyIn(path, text string, mode os.FileMode) {
	c.awaitCommand()
	path = fmt.Sprintf("/proc/%d/root%s", c.first.Process.Pid, path)
	require.NoError(c.t, cmp.Or(os.WriteFile(path+".new", []byte(text), mode), os.Rename(path+".new", path)))
}

// accepts says whether another machine can connect to a port of the container.
func (c *container) accepts(port string) bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(c.address(c.name), port), patience)
	return err == nil && conn.Close() == nil
}

// roundTrip has kcat produce a record from the host, and consume it in a group. Each option is KEY=VALUE.
func (e *engine) roundTrip(bootstrap, topic string, options ...string) {
	e.t.Helper()
	kcat := "kcat -X broker.address.family=v4 -b " + bootstrap
	for _, option := range options {
		kcat += " -X " + option
	}
	script := fmt.Sprintf("echo hello | %[1]s -P -t %[2]s; %[1]s -G readers -X auto.offset.reset=earliest -c 1 %[2]s", kcat, topic)
	require.Equal(e.t, "hello\n", e.host("sh", "-ec", script))
}
