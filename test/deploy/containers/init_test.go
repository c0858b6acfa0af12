//go:build containers && linux

package containers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// initVariable makes the test binary the first process of a container.
const initVariable = "CONTAINER_INIT"

// process is what the first process of a container is told on its standard input.
type process struct {
	Root, Hostname string
	// Debian puts this machine's /usr under that of Root.
	Debian   bool
	ReadOnly bool
	// Mounts has the file or directory of this machine for each path in the container.
	Mounts    map[string]mount
	User      int
	Argv, Env []string
}

type mount struct {
	Source   string
	ReadOnly bool
}

func TestMain(m *testing.M) {
	if os.Getenv(initVariable) != "" {
		fmt.Fprintln(os.Stderr, "cannot start the container:", becomeContainer(os.Stdin))
		os.Exit(125)
	}
	// The default image has no C library.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// becomeContainer returns only if it fails. Its mounts are in a namespace that ends with it.
func becomeContainer(instructions io.Reader) error {
	var p process
	if err := json.NewDecoder(instructions).Decode(&p); err != nil {
		return err
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := p.mountAll(); err != nil {
		return err
	}
	runtime.LockOSThread() // The parent-death signal belongs to a thread, and a change of user clears it.
	if err := errors.Join(syscall.Sethostname([]byte(p.Hostname)), syscall.Chroot(p.Root), os.Chdir("/"),
		syscall.Setgroups(nil), syscall.Setgid(p.User), syscall.Setuid(p.User)); err != nil {
		return err
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0); errno != 0 {
		return errno
	}
	for _, entry := range p.Env {
		if path, found := strings.CutPrefix(entry, "PATH="); found {
			_ = os.Setenv("PATH", path) // The lookup below reports a failure.
		}
	}
	program, err := exec.LookPath(p.Argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, p.Argv, p.Env)
}

func (p process) mountAll() error {
	const readOnly = syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_RDONLY
	errs := []error{syscall.Mount(p.Root, p.Root, "", syscall.MS_BIND, ""), os.MkdirAll(p.Root+"/proc", 0o755), syscall.Mount("proc", p.Root+"/proc", "proc", 0, "")}
	if p.Debian {
		options := fmt.Sprintf("lowerdir=/usr,upperdir=%s/usr,workdir=%[1]s/.work", p.Root)
		if err := errors.Join(os.MkdirAll(p.Root+"/.work", 0o700), syscall.Mount("overlay", p.Root+"/usr", "overlay", 0, options)); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.Mounts)) {
		m, target := p.Mounts[path], p.Root+path
		if info, err := os.Stat(m.Source); err == nil && info.IsDir() {
			errs = append(errs, os.MkdirAll(target, 0o755))
		} else {
			errs = append(errs, err, os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
		}
		if errs = append(errs, syscall.Mount(m.Source, target, "", syscall.MS_BIND, "")); m.ReadOnly {
			errs = append(errs, syscall.Mount("", target, "", readOnly, ""))
		}
	}
	if p.ReadOnly {
		errs = append(errs, syscall.Mount("", p.Root, "", readOnly, ""))
	}
	return errors.Join(errs...)
}
