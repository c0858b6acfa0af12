package contextfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ikada-io/ikada/internal/homedir"
	"github.com/ikada-io/ikada/internal/operations"
)

// This file walks the YAML itself, because the decoder's errors quote what they cannot place, which may be a password.

var lineOfError = regexp.MustCompile(`^yaml: (line \d+)`)

func (f *File) parse(data []byte) error {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		where := ""
		if line := lineOfError.FindStringSubmatch(err.Error()); line != nil {
			where = " near " + line[1]
		}
		return fmt.Errorf("it is not valid YAML%s; save it as UTF-8, indent with spaces, and quote values that begin with punctuation", where)
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return errors.New("it goes on after the end of its first YAML document")
	}
	return eachEntry(document.Content[0], func(key, value *yaml.Node) error {
		switch key.Value {
		case "current":
			if f.Current = scalar(value); CheckName(f.Current) != nil {
				return atLine(key, "current must be the name of a context; to have none, remove the line")
			}
			return nil
		case "contexts":
			return eachEntry(value, f.parseContext)
		}
		return atLine(key, "only current and contexts belong at the top level")
	})
}

func (f *File) parseContext(name, values *yaml.Node) error {
	if CheckName(name.Value) != nil {
		return atLine(name, "a context's name is up to 64 letters, digits, dots, hyphens and underscores")
	}
	c := Context{}
	if err := eachEntry(values, c.parseValue); err != nil {
		return err
	}
	switch {
	case c[BootstrapKey] == "" && c[CommandConfigKey] == "":
		return atLine(name, "the context needs %s or %s", BootstrapKey, CommandConfigKey)
	case c[ClusterIDKey] == "":
		return atLine(name, "the context needs %s, which is the ID that 'ikada cluster status' shows, or %s", ClusterIDKey, AnyCluster)
	case c[PasswordKey] != "" && c[passwordFileKey] != "":
		return atLine(name, "the context has both %s and %s", PasswordKey, passwordFileKey)
	}
	f.Contexts[name.Value] = c
	return nil
}

func (c Context) parseValue(key, value *yaml.Node) error {
	if !slices.Contains(Keys, key.Value) {
		if near, found := operations.NearName(key.Value, Keys); found {
			return atLine(key, "a context has no such key; did you mean %s?", near)
		}
		return atLine(key, "a context has no such key, only %s", strings.Join(Keys, ", "))
	}
	text := scalar(value)
	if text == "" {
		return atLine(key, "%s needs one value, as text; give it one, or remove the line", key.Value)
	}
	if key.Value == PasswordKey && (value.Style&yaml.TaggedStyle != 0 || value.Style == 0 && value.Anchor+value.LineComment != "") {
		return atLine(key, "YAML takes a part of this value for a comment, a tag or an anchor; quote the password")
	}
	if slices.Contains(PathKeys, key.Value) {
		// A relative path would name another file in each directory that a command runs in.
		expanded, err := homedir.Expand(text)
		if err != nil || !filepath.IsAbs(expanded) {
			return atLine(key, "%s must be a path that begins with / or ~/", key.Value)
		}
	}
	// YAML joins a line that is indented too far to the value above it.
	if key.Value != PasswordKey && strings.Contains(text, PasswordKey+":") {
		return atLine(key, "the value of %s has the next line in it; check the indentation, and put a space after each colon", key.Value)
	}
	c[key.Value] = text
	return nil
}

// eachEntry visits the entries of a mapping, which may be absent.
func eachEntry(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode && mapping.ShortTag() != "!!null" {
		return atLine(mapping, "entries of the form 'key: value' are expected here")
	}
	seen := map[string]bool{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		if seen[key.Value] {
			return atLine(key, "this key is given twice")
		}
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		seen[key.Value] = true
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// scalar returns a value as it is written, so that a password of digits keeps its zeros. It is empty for anything else.
func scalar(value *yaml.Node) string {
	if value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" {
		return ""
	}
	return strings.TrimSpace(value.Value)
}

func atLine(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}
