//go:build !linux

package harness

import (
	"errors"
	"os/exec"
	"syscall"
)

// Only Linux has a parent-death signal. Elsewhere Ctrl-C reaches children through the process group.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

func withNewNetwork(*exec.Cmd) error { return errors.ErrUnsupported }
