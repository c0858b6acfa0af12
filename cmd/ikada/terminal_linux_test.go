package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// onTerminal is `[!] terminal LINE [PROMPT ANSWER [MEANWHILE]]`, which runs a shell's line with a pseudo-terminal for its
// input, output and errors. What the terminal has shown becomes the script's stdout. Once PROMPT is there, it runs the
// shell's line MEANWHILE, and types ANSWER. It fails if no prompt comes. testscript's own ttyin types at once, and may drop
// the end of the output.
func onTerminal(ts *testscript.TestScript, negated bool, args []string) {
	controller, tty := openTerminal(ts)
	defer controller.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", args[0])
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = ts.MkAbs("."), tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	ts.Check(ts.Exec("env"))
	shell.Env = strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	ts.Check(errors.Join(shell.Start(), tty.Close()))

	shown, waiting := "", len(args) > 1
	for chunk := make([]byte, 4096); ; {
		length, err := controller.Read(chunk)
		if err != nil { // Every process has closed the terminal.
			break
		}
		if shown += strings.ReplaceAll(string(chunk[:length]), "\r", ""); waiting && strings.Contains(shown, args[1]) {
			if waiting = false; len(args) > 3 {
				ts.Check(ts.Exec("sh", "-c", args[3]))
			}
			_, err := controller.WriteString(args[2] + "\n")
			ts.Check(err)
		}
	}
	err := shell.Wait()
	fmt.Fprint(ts.Stdout(), shown)
	if waiting || ctx.Err() != nil || (err != nil) != negated {
		ts.Fatalf("the command ended with %v; the prompt was still awaited: %t", err, waiting)
	}
}

func openTerminal(ts *testscript.TestScript) (controller, tty *os.File) {
	controller, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	ts.Check(unix.IoctlSetPointerInt(int(controller.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(controller.Fd()), unix.TIOCGPTN)
	ts.Check(err)
	tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	return controller, tty
}
