package operations

import "fmt"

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
