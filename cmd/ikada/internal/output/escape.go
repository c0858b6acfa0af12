// Package output prints results as tables or JSON, and keeps other people's text from
// controlling the terminal.
package output

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/term"
)

// Escape spells out control characters, direction overrides and invalid UTF-8 as Go would.
func Escape(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			escaped.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			escaped.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return escaped.String()
}

// stockTexts rewrites the Kafka client's descriptions of error codes where they mislead, or only repeat
// the code. The client builds them into its errors, so they can be replaced only in the finished text.
var stockTexts = strings.NewReplacer(
	kerr.LeaderNotAvailable.Description, "the partition has no leader; 'ikada cluster health' says why",
	kerr.SaslAuthenticationFailed.Description+": ", "",
)

// Report writes an error or a warning, which may quote a broker, each line under the program's name.
// It writes nothing for nil.
func Report(w io.Writer, problem error) {
	if problem == nil {
		return
	}
	for line := range strings.SplitSeq(strings.TrimSpace(stockTexts.Replace(problem.Error())), "\n") {
		if line = strings.TrimSpace(line); line != "" {
			_, _ = fmt.Fprintln(w, "ikada:", Escape(line)) // there is nowhere left to report a failure
		}
	}
}

// IsTerminal says whether a person is likely to read w directly.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
