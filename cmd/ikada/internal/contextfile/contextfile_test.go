package contextfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func usePath(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "contexts.yaml")
	t.Setenv(PathVariable, path)
	return path
}

func add(t *testing.T, name string, c Context) error {
	_, err := Change(t.Context(), func(f *File) error {
		f.Contexts[name] = c
		return nil
	})
	return err
}

const start = "contexts:\n  prod:\n    bootstrap-server: a:1\n    cluster-id: any\n"

func TestMistakesAreNamedWithoutQuotingTheFile(t *testing.T) {
	path := usePath(t)
	for text, want := range map[string]string{
		"hunter2":                                         "line 1: entries of the form",
		"current:\n" + start:                              "line 1: current must be the name",
		"hunter2: x":                                      "line 1: only current and contexts",
		start + "    hunter2: x":                          "line 5: a context has no such key",
		start + "    pasword: hunter2":                    "did you mean password?",
		start + "    password: [hunter2]":                 "password needs one value",
		start + "    password: #hunter2":                  "password needs one value",
		start + "    password: *hunter2":                  "not valid YAML",
		start + "    password: !hunter2":                  "password needs one value",
		start + "    password: hunter2 #2":                "quote the password",
		start + "    password: !hunter2 x":                "quote the password",
		start + "    password: &hunter2 x":                "quote the password",
		start + "    password:hunter2\n":                  "not valid YAML near line",
		start + "\tpassword: hunter2":                     "not valid YAML",
		start + "    user: a\n      password:hunter2":     "has the next line in it",
		start + "    password-file: hunter2":              "must be a path that begins with /",
		start + "    cluster-id: hunter2":                 "line 5: this key is given twice",
		start + "---\nhunter2":                            "after the end of its first YAML document",
		"contexts:\n  prod:\n    bootstrap-server: a:1":   "line 2: the context needs cluster-id",
		"contexts:\n  prod:\n    password: hunter2":       "needs bootstrap-server or command-config",
		start + "#" + strings.Repeat("x", maxFileBytes+1): "larger than",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Load()
		if assert.ErrorContains(t, err, want, "%.200s", text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAFileFromWindowsIsRead(t *testing.T) {
	text := "\uFEFF" + strings.ReplaceAll(start+"    password: 007\n    tls: true\n", "\n", "\r\n")
	require.NoError(t, os.WriteFile(usePath(t), []byte(text), 0o600))
	file, err := Load()
	require.NoError(t, err)
	require.Equal(t, Context{BootstrapKey: "a:1", ClusterIDKey: AnyCluster, PasswordKey: "007", "tls": "true"}, file.Contexts["prod"])
}

func TestAnyPasswordIsReadBack(t *testing.T) {
	usePath(t)
	pieces := []string{"null", "~", "0", "#", " ", ":", "'", `"`, `\`, "*", "&", "!", "é", "\t", "\u2028", "password:"}
	rapid.Check(t, func(r *rapid.T) {
		password := strings.TrimSpace(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), ""))
		if password == "" {
			r.Skip()
		}
		text, err := File{Contexts: map[string]Context{"prod": {BootstrapKey: "a:1", ClusterIDKey: "007", PasswordKey: password}}}.encode()
		require.NoError(r, err)
		read := File{Contexts: map[string]Context{}}
		require.NoError(r, read.parse(text))
		require.Equal(r, password, read.Contexts["prod"][PasswordKey])
	})
}

func TestChangesAtOneTimeAreAllKept(t *testing.T) {
	usePath(t)
	var changing sync.WaitGroup
	for i := range 5 {
		changing.Go(func() {
			assert.NoError(t, add(t, fmt.Sprint("c", i), Context{BootstrapKey: "a:1", ClusterIDKey: AnyCluster}))
		})
	}
	changing.Wait()
	file, err := Load()
	require.NoError(t, err)
	require.Len(t, file.Contexts, 5)
}

func TestALinkStaysALink(t *testing.T) {
	target := filepath.Join(t.TempDir(), "kept-with-dotfiles.yaml")
	require.NoError(t, os.WriteFile(target, []byte(start), 0o644))
	require.NoError(t, os.Symlink(target, usePath(t)))
	require.NoError(t, add(t, "test", Context{BootstrapKey: "b:1", ClusterIDKey: AnyCluster, PasswordKey: "secret"}))

	file, err := load(target)
	require.NoError(t, err)
	require.Equal(t, []string{"prod", "test"}, file.Names())
}
