package drivers

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The Java libraries. Those of Python and Node.js are pinned beside their drivers.
const (
	Java4       = "org.apache.kafka:kafka-clients:" + harness.KafkaVersion
	Java3       = "org.apache.kafka:kafka-clients:3.9.2"
	springKafka = "org.springframework.kafka:spring-kafka:4.2.0"
	gson        = "com.google.code.gson:gson:2.15.0"
	slf4j       = "org.slf4j:slf4j-simple:2.0.20"
)

var javaFlags = []string{"-Xmx1G", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}

//go:embed java node python
var sources embed.FS

// Java starts Kafka's own client, Java4 or Java3.
func Java(t *testing.T, library string) Driver {
	return startRemote(t, "java", JavaArgs(t, library, "PlainDriver")...)
}

// Spring starts spring-kafka.
func Spring(t *testing.T) Driver {
	return startRemote(t, "java", JavaArgs(t, springKafka, "SpringDriver")...)
}

// Confluent starts confluent-kafka for Python.
func Confluent(t *testing.T) Driver { return startPython(t, "confluent_driver.py") }

// KafkaPython starts kafka-python.
func KafkaPython(t *testing.T) Driver { return startPython(t, "kafka_python_driver.py") }

// KafkaJS starts KafkaJS.
func KafkaJS(t *testing.T) Driver {
	return startRemote(t, "node", filepath.Join(nodeProject(t), "driver.js"))
}

// JavaArgs returns the arguments with which java runs a class from the java directory on a library.
func JavaArgs(t *testing.T, library, class string) []string {
	classes := install(t, "java", "*.java", func(dir string) error { return compileJava(t, dir) })
	return slices.Concat(javaFlags, []string{"-cp", classes + string(os.PathListSeparator) + classpath(t, library, gson, slf4j), class})
}

func compileJava(t *testing.T, dir string, flags ...string) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.java"))
	if err != nil {
		return err
	}
	libraries := classpath(t, Streams, gson, slf4j) + string(os.PathListSeparator) + classpath(t, springKafka, gson, slf4j)
	args := slices.Concat(flags, []string{"--release", "17", "-cp", libraries}, files)
	return testbed.Run(t.Context(), dir, "javac", args...)
}

func classpath(t *testing.T, libraries ...string) string {
	path, err := harness.Classpath(libraries...)
	require.NoError(t, err)
	return path
}

func startPython(t *testing.T, script string) Driver {
	interpreter, path := PythonScript(t, script)
	return startRemote(t, interpreter, path)
}

// python returns the interpreter of a virtual environment that has the requirements.
func python(t *testing.T) string {
	const interpreter = "venv/bin/python"
	return filepath.Join(install(t, "python", "requirements.txt", func(dir string) error {
		if err := testbed.Run(t.Context(), dir, "python3", "-m", "venv", "venv"); err != nil {
			return err
		}
		return testbed.Run(t.Context(), dir, filepath.Join(dir, interpreter), "-m", "pip", "install", "-r", "requirements.txt")
	}), interpreter)
}

// nodeProject returns a copy of the node directory that has its packages.
func nodeProject(t *testing.T) string {
	installed := install(t, "node", "package*.json", func(dir string) error {
		return testbed.Run(t.Context(), dir, "npm", "ci", "--ignore-scripts")
	})
	dir := workingCopy(t, "node")
	require.NoError(t, os.Symlink(filepath.Join(installed, "node_modules"), filepath.Join(dir, "node_modules")))
	return dir
}

// install runs build on a copy of a language's directory in the user's cache,
// once for each state of the files that match inputs.
func install(t *testing.T, language, inputs string, build func(dir string) error) string {
	files := directoryOf(t, language)
	names, err := fs.Glob(files, inputs)
	require.NoError(t, err)
	state := sha256.New()
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		require.NoError(t, err)
		state.Write(content)
	}
	dir, err := harness.Cached(fmt.Sprintf("%s-%.8x", language, state.Sum(nil)), func(dir string) error {
		if err := os.CopyFS(dir, files); err != nil {
			return err
		}
		return build(dir)
	})
	require.NoError(t, err)
	return dir
}

// workingCopy keeps what interpreters and linters write out of the checkout.
func workingCopy(t *testing.T, language string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, directoryOf(t, language)))
	return dir
}

func directoryOf(t *testing.T, language string) fs.FS {
	files, err := fs.Sub(sources, language)
	require.NoError(t, err)
	return files
}
