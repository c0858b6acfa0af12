//go:build lint

package drivers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

const checkstyle = "com.puppycrawl.tools:checkstyle:12.3.1"

func TestPythonPassesItsLinters(t *testing.T) {
	t.Parallel()
	interpreter, dir := python(t), workingCopy(t, "python")
	assert.NoError(t, testbed.Run(t.Context(), dir, interpreter, "-m", "ruff", "check"))
	assert.NoError(t, testbed.Run(t.Context(), dir, interpreter, "-m", "ruff", "format", "--diff"))
	assert.NoError(t, testbed.Run(t.Context(), dir, interpreter, "-m", "mypy", "."))
}

func TestJavaScriptPassesItsLinters(t *testing.T) {
	t.Parallel()
	dir := nodeProject(t)
	assert.NoError(t, testbed.Run(t.Context(), dir, "npx", "--no-install", "eslint", "--max-warnings=0"))
	assert.NoError(t, testbed.Run(t.Context(), dir, "npx", "--no-install", "tsc"))
}

func TestJavaPassesItsLinters(t *testing.T) {
	t.Parallel()
	dir := workingCopy(t, "java")
	assert.NoError(t, compileJava(t, dir, "-Xlint:all", "-Werror", "-d", t.TempDir()))
	assert.NoError(t, testbed.Run(t.Context(), dir, "java", "-cp", classpath(t, checkstyle),
		"com.puppycrawl.tools.checkstyle.Main", "-c", "checkstyle.xml", "."))
}
