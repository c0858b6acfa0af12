package drivers

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// Streams is the library on which JavaArgs runs WordCount.
const Streams = "org.apache.kafka:kafka-streams:" + harness.KafkaVersion

const (
	// The file connectors load only in a worker of their own release.
	connectVersion = "4.2.0"
	connectRuntime = "org.apache.kafka:connect-runtime:" + connectVersion
	fileConnectors = "org.apache.kafka:connect-file:" + connectVersion
)

// ConnectArgs returns the arguments, but for the settings file, with which java runs a distributed Connect worker.
func ConnectArgs(t *testing.T) []string {
	return slices.Concat(javaFlags,
		[]string{"-cp", classpath(t, slf4j, connectRuntime, fileConnectors), "org.apache.kafka.connect.cli.ConnectDistributed"})
}

// PythonScript returns an interpreter that has the libraries, and the path of a script from the python directory.
func PythonScript(t *testing.T, name string) (interpreter, script string) {
	return python(t), filepath.Join(workingCopy(t, "python"), name)
}

// MirrorMakerArgs returns the arguments, but for the settings file, with which java runs MirrorMaker 2.
func MirrorMakerArgs(t *testing.T) []string {
	return slices.Concat(javaFlags,
		[]string{"-cp", classpath(t, slf4j, connectRuntime, "org.apache.kafka:connect-mirror:"+connectVersion), "org.apache.kafka.connect.mirror.MirrorMaker"})
}
