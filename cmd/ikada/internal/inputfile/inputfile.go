// Package inputfile reads a text file that a command's argument names, however an editor or a shell has saved it.
package inputfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// Parse gives parse the named file, or stdin for "-". It puts the name before parse's error.
func Parse[T any](name string, stdin io.Reader, parse func(io.Reader) (T, error)) (parsed T, err error) {
	in := stdin
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return parsed, err
		}
		defer file.Close()
		in = file
	}
	if parsed, err = parse(in); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return parsed, err
}

// Text returns the input as UTF-8 without a byte order mark. It reads UTF-16 too if that has a mark.
func Text(in io.Reader, maxBytes int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), int64(maxBytes)+1))
	if err == nil && len(text) > maxBytes {
		return nil, fmt.Errorf("it is larger than %s; split it", output.Bytes(maxBytes))
	}
	return text, err
}
