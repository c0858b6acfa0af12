package drivers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// remote is a driver in another process.
type remote struct{ addr *net.TCPAddr }

// startRemote runs a driver's process until the test ends, and shows its output if the test fails.
func startRemote(t *testing.T, program string, args ...string) Driver {
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	// The test's own context ends before its consumers are stopped.
	ctx, kill := context.WithCancel(context.Background())
	command := harness.Command(ctx, program, args...)
	command.Stderr = log
	_, err = command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	var copying sync.WaitGroup
	t.Cleanup(func() {
		kill()
		copying.Wait()
		exit := errors.Join(command.Wait(), log.Close())
		if t.Failed() {
			output, err := os.ReadFile(log.Name())
			require.NoError(t, err)
			t.Logf("%s (%v) printed:\n%s", command, exit, output[max(0, len(output)-8<<10):])
		}
	})

	addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	_, err = fmt.Fscanln(stdout, &addr.Port)
	copying.Go(func() { _, _ = io.Copy(log, stdout) })
	require.NoError(t, err, "reading the driver's port")
	return remote{addr}
}

func (r remote) Produce(job Job, records <-chan Record) error {
	conn, err := r.open("produce", job)
	if err != nil {
		return err
	}
	defer conn.Close()
	encoder := json.NewEncoder(conn)
	for record := range records {
		if err = encoder.Encode(record); err != nil {
			break
		}
	}
	return errors.Join(err, conn.CloseWrite(), readEvents(conn, func(Event) {}))
}

func (r remote) Consume(ctx context.Context, job Job, report func(Event)) error {
	conn, err := r.open("consume", job)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.CloseWrite() })()
	return readEvents(conn, report)
}

func (r remote) open(role string, job Job) (*net.TCPConn, error) {
	conn, err := net.DialTCP("tcp", nil, r.addr)
	if err != nil {
		return nil, err
	}
	return conn, json.NewEncoder(conn).Encode(struct {
		Role string `json:"role"`
		Job
	}{role, job})
}

func readEvents(conn io.Reader, report func(Event)) error {
	for decoder := json.NewDecoder(conn); ; {
		var line struct {
			Event
			Done  bool
			Error string
		}
		switch err := decoder.Decode(&line); {
		case err != nil:
			return fmt.Errorf("the driver broke off: %w", err)
		case line.Error != "":
			return errors.New(line.Error)
		case line.Done:
			return nil
		}
		report(line.Event)
	}
}
