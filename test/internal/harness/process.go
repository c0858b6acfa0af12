package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/procfs"
)

// reportedLines is how much of a log goes into an error.
const reportedLines = 60

var brokerVariable = regexp.MustCompile(`^(IKADA_|KAFKA_|CLUSTER_ID=)`)

// Command is exec.CommandContext for a child that, on Linux, dies with this
// process however that ends. It does not inherit the variables that a broker reads,
// nor the developer's own contexts.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = dieWithParent()
	cmd.Env = slices.DeleteFunc(os.Environ(), brokerVariable.MatchString)
	cmd.Env = append(cmd.Env, "IKADA_CLIENT_CONTEXTS_FILE=/nonexistent/contexts.yaml")
	return cmd
}

// runToEnd runs cmd and puts the end of its output into the error if it fails.
func runToEnd(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, lastLines(string(output), reportedLines))
	}
	return nil
}

// A process is one launch of a broker or of another server, with its output in a file.
type process struct {
	cmd          *exec.Cmd
	logPath      string
	exited       chan struct{}
	exitExpected atomic.Bool
}

func startProcess(argv []string, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: Command(context.Background(), argv[0], argv[1:]...), logPath: logPath, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the outcome is read from ProcessState
		}
	}()
	return p, <-started
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// end sends a signal that is meant to make the process exit.
func (p *process) end(signal os.Signal) error {
	p.exitExpected.Store(true)
	return p.signal(signal)
}

// kill sends SIGKILL, and waits for the process.
func (p *process) kill() error {
	if err := p.end(syscall.SIGKILL); err != nil {
		return err
	}
	<-p.exited
	return nil
}

// killServer kills a process that should have run until now, and fails if it has not.
func (p *process) killServer(name string) error {
	if !p.running() {
		return fmt.Errorf("%s ended by itself: %s", name, p.describeExit())
	}
	return p.kill()
}

func (p *process) signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (p *process) exitCode() int { return p.cmd.ProcessState.ExitCode() }

func (p *process) describeExit() string {
	return fmt.Sprintf("%s\n%s", p.cmd.ProcessState, lastLines(p.output(), reportedLines))
}

func (p *process) output() string {
	output, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

var crashStart = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// findCrash returns the beginning of the first race report or panic in a Go program's output.
func findCrash(output string) string {
	at := crashStart.FindStringIndex(output)
	if at == nil {
		return ""
	}
	lines := strings.SplitAfter(output[at[0]:], "\n")
	return strings.Join(lines[:min(len(lines), reportedLines)], "")
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// frozen reports whether every thread of a process is stopped. Without /proc it cannot tell, and says yes.
func frozen(pid int) bool {
	threads, _ := procfs.AllThreads(pid)
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && stat.State != "T" {
			return false
		}
	}
	return true
}
