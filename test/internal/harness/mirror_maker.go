package harness

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"syscall"
)

// mirrorMakerVersion is the release of Kafka whose MirrorMaker 2 the harness runs.
const mirrorMakerVersion = "4.2.0"

// MirrorMaker is a process of MirrorMaker 2 that copies from one cluster to another. It names the copy of
// a topic "source." followed by the topic's name.
type MirrorMaker struct{ run *process }

// StartMirrorMaker launches MirrorMaker, without waiting for it to copy. The settings call the two clusters source
// and target. Its files are kept with the target's.
func StartMirrorMaker(source, target *Cluster, settings map[string]string) (*MirrorMaker, error) {
	classpath, err := Classpath("org.slf4j:slf4j-simple:2.0.20",
		"org.apache.kafka:connect-runtime:"+mirrorMakerVersion, "org.apache.kafka:connect-mirror:"+mirrorMakerVersion)
	if err != nil {
		return nil, err
	}
	all := map[string]string{
		"clusters": "source,target", "source->target.enabled": "true",
		"source.bootstrap.servers": source.Bootstrap(), "target.bootstrap.servers": target.Bootstrap(),
	}
	maps.Copy(all, settings)
	file := filepath.Join(target.dir, "mirror-maker.properties")
	if err := writeProperties(file, all); err != nil {
		return nil, err
	}
	// The largest heap is that of its start script, and the collector is the one that is made for throughput.
	run, err := startProcess([]string{
		"java", "-Xms1G", "-Xmx2G", "-XX:+UseParallelGC", "-cp", classpath, "org.apache.kafka.connect.mirror.MirrorMaker", file,
	}, filepath.Join(target.dir, "mirror-maker.log"))
	if err != nil {
		return nil, fmt.Errorf("launching MirrorMaker: %w", err)
	}
	return &MirrorMaker{run}, nil
}

func (*MirrorMaker) String() string { return "MirrorMaker" }

// Pause freezes the process with SIGSTOP.
func (m *MirrorMaker) Pause() error { return m.run.signal(syscall.SIGSTOP) }

// Resume lets a paused process go on.
func (m *MirrorMaker) Resume() error { return m.run.signal(syscall.SIGCONT) }

// Usage reads the process's figures from /proc, so it works on Linux only.
func (m *MirrorMaker) Usage() (Usage, error) { return usageOf(m, m.run.cmd.Process.Pid) }

// Check returns an error if the process has ended.
func (m *MirrorMaker) Check() error {
	if m.run.running() {
		return nil
	}
	return errors.New("MirrorMaker has ended: " + m.run.describeExit())
}

// LogTail returns the last lines that it logged, for a failure report.
func (m *MirrorMaker) LogTail() string { return lastLines(m.run.output(), reportedLines) }

// Kill sends SIGKILL and waits for the process.
func (m *MirrorMaker) Kill() error { return m.run.kill() }
