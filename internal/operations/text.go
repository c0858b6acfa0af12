package operations

import (
	"fmt"
	"strings"
)

// MaxSentenceLength is in characters. A sentence may quote a name or another machine's error, which can be long.
const MaxSentenceLength = 1000

// Cut shortens a text to so many characters, and marks the cut.
func Cut(text string, characters int) string {
	if cut := fmt.Sprintf("%.*s", characters, text); len(cut) < len(text) {
		return cut + "…"
	}
	return text
}

// CutEach returns the sentences, each cut at MaxSentenceLength.
func CutEach(sentences []string) (cut []string) {
	for _, sentence := range sentences {
		cut = append(cut, Cut(sentence, MaxSentenceLength))
	}
	return cut
}

// Enumerate joins one or more texts, as in "2, 3 and 4".
func Enumerate(texts []string) string {
	last := len(texts) - 1
	if last == 0 {
		return texts[0]
	}
	return strings.Join(texts[:last], ", ") + " and " + texts[last]
}

// EnumName spells a value of one of Kafka's enumerations as results do, as in "describe-configs".
func EnumName(value fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(value.String()), "_", "-")
}
