package harness

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// RequireKafkaDirRefused gives a data directory of Apache Kafka, and a partition in it, to every command that
// takes one, and requires each to refuse. unused is the second directory for commands that take two.
func RequireKafkaDirRefused(t testing.TB, dir, partition, unused string) {
	t.Helper()
	binary, err := IkadaBinary()
	require.NoError(t, err)
	ports, err := testport.Reserve()
	require.NoError(t, err)
	defer func() { _ = ports.Release() }()
	commands := [][]string{{"dev", "--port", "0", "--data-dir", dir}, {"log", "verify", dir}, {"log", "verify", partition}}
	for _, dirs := range [][]string{
		{"--data-dir", dir},
		{"--override", "log.dirs=" + unused + "," + dir},
		{"--data-dir", unused, "--override", "metadata.log.dir=" + dir},
	} {
		commands = append(commands,
			append([]string{"serve", "--listen", ports.Addr(0), "--cluster-listen", ports.Addr(1), "--http-listen", ports.Addr(2)}, dirs...),
			append([]string{"cluster", "recover", "--execute"}, dirs...))
	}
	for _, args := range commands {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		output, err := Command(ctx, binary, args...).CombinedOutput()
		cancel()
		require.Error(t, err, "%v: %s", args, output)
		require.Contains(t, string(output), dir+" is a directory of Apache Kafka", args)
	}
}
