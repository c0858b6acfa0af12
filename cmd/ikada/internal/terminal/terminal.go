// Package terminal asks the person who runs a command, if there is one.
package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations/access"
)

const maxAnswerBytes = 4096

// keyboard returns the descriptor of the command's standard input, if that is a terminal.
func keyboard(cmd *cobra.Command) (descriptor int, found bool) {
	input, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		return 0, false
	}
	return int(input.Fd()), true
}

// Attended reports whether a person can both see a question and answer it. Standard input and standard error must be
// terminals: with the first redirected a program feeds the command, and with the second the command would wait on a
// question that nobody sees. Standard output is of no account, as a person may pipe the result into jq. A job in the
// background is not attended, because reading would suspend it.
func Attended(cmd *cobra.Command) bool {
	descriptor, found := keyboard(cmd)
	if !found || !output.IsTerminal(cmd.ErrOrStderr()) {
		return false
	}
	foreground, err := unix.IoctlGetInt(descriptor, unix.TIOCGPGRP)
	return err != nil || int32(foreground) == int32(unix.Getpgrp()) // It fails where the terminal has no job control.
}

// Agrees asks a question, and reports whether the answer is y or yes.
func Agrees(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question+" [y/N] ")
	answer, err := readLine(cmd.InOrStdin())
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
		return false
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(string(answer))))
}

// readLine reads a byte at a time, so that what is typed after the line is left for the command or the shell.
func readLine(in io.Reader) (line []byte, err error) {
	for next := make([]byte, 1); len(line) <= maxAnswerBytes; line = append(line, next[0]) {
		if _, err := io.ReadFull(in, next); err != nil {
			return nil, fmt.Errorf("no answer was given: %w", err)
		}
		if next[0] == '\n' {
			return line, nil
		}
	}
	return nil, fmt.Errorf("an answer has at most %d bytes", maxAnswerBytes)
}

// ReadPassword asks for a password once for each prompt, without showing it, and requires the answers to agree.
// Without a terminal it reads the password from standard input.
func ReadPassword(cmd *cobra.Command, prompts ...string) (string, error) {
	descriptor, found := keyboard(cmd)
	if !found {
		data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), access.MaxPasswordBytes+1))
		if err != nil {
			return "", err
		}
		if len(data) > access.MaxPasswordBytes {
			return "", fmt.Errorf("a password has at most %d bytes", access.MaxPasswordBytes)
		}
		return config.ParsePassword(data, "standard input")
	}
	show, err := hideTyping(descriptor)
	if err != nil {
		return "", fmt.Errorf("cannot hide the password on this terminal: %w", err)
	}
	defer show()
	var first []byte
	for i, prompt := range prompts {
		fmt.Fprint(cmd.ErrOrStderr(), prompt)
		typed, err := readLine(cmd.InOrStdin())
		if fmt.Fprintln(cmd.ErrOrStderr()); err != nil {
			return "", err
		}
		if i > 0 && !slices.Equal(typed, first) {
			return "", errors.New("the two passwords differ")
		}
		first = typed
	}
	return config.ParsePassword(first, "the answer")
}
