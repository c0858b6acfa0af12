package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
)

// maxSentenceLength is in characters. A sentence may quote a name or an error from the source, which can be long.
const maxSentenceLength = 1000

func (v *pageRequest) links() (any, error) {
	links, err := v.ikada.Links(v.ctx, admin.LinkQuery{})
	return struct{ Rows []admin.Link }{links}, err
}

// oneLink shows a page of the link's topics or, if the query names one, of that topic's partitions.
func (v *pageRequest) oneLink() (any, error) {
	name, topic := strings.TrimSpace(v.Query.Get("link")), strings.TrimSpace(v.Query.Get("topic"))
	if name == "" {
		return nil, badQuery{errors.New("the address names no link")}
	}
	links, err := v.ikada.Links(v.ctx, admin.LinkQuery{Name: name, Partitions: topic != "", PartitionsOf: topic})
	if err != nil {
		return nil, err
	}
	page := struct {
		admin.Link
		// Topic is empty on the page of topics.
		Topic      string
		Partitions []admin.MirrorPartition
	}{Link: links[0], Topic: topic}
	page.Problems, page.LeftOut = firstSentences(page.Problems), firstSentences(page.LeftOut)
	if topic == "" {
		page.Mirrors = paged(v, slices.DeleteFunc(page.Mirrors, func(m admin.MirrorTopic) bool { return !v.matches(m.Topic) }))
		return page, nil
	}
	at := slices.IndexFunc(page.Mirrors, func(m admin.MirrorTopic) bool { return m.Topic == topic })
	if at < 0 {
		return nil, fmt.Errorf("link %s has no topic %q: %w", name, topic, kerr.UnknownTopicOrPartition)
	}
	page.Partitions = paged(v, page.Mirrors[at].Partitions)
	for i, p := range page.Partitions {
		page.Partitions[i].Problem = cutSentence(p.Problem)
	}
	return page, nil
}

func firstSentences(all []string) (shown []string) {
	for _, sentence := range all[:min(len(all), rowsPerPage)] {
		shown = append(shown, cutSentence(sentence))
	}
	if len(all) > rowsPerPage {
		shown = append(shown, "… and more, which 'ikada link describe' lists")
	}
	return shown
}

func cutSentence(sentence string) string {
	if cut := fmt.Sprintf("%.*s", maxSentenceLength, sentence); len(cut) < len(sentence) {
		return cut + "…"
	}
	return sentence
}

// lagText is a link's lag as a page shows it.
type lagText struct{ Records, Bytes, Time string }

// describeLag takes the state of a link, a topic or a partition. One that copies no more has no lag.
func describeLag(state string, lag admin.Lag) lagText {
	switch state {
	case admin.LinkEnded, admin.MirrorPromoted, admin.MirrorFailedOver, admin.MirrorStopping, admin.MirrorReversing:
		if lag == (admin.Lag{}) {
			return lagText{"none", "none", "none"}
		}
	}
	text := lagText{
		humanize.Comma(lag.Records), humanize.IBytes(uint64(max(lag.Bytes, 0))),
		time.Duration(lag.Seconds * float64(time.Second)).Round(100 * time.Millisecond).String(),
	}
	if lag.Unknown > 0 || !lag.HasBytes() {
		text.Bytes = unknownBeyond(lag.Bytes, text.Bytes)
	}
	if lag.Unknown > 0 {
		text.Records = unknownBeyond(lag.Records, text.Records)
		if lag.Seconds == 0 { // The leader here has not answered either.
			text.Time = "unknown"
		}
	}
	return text
}

func unknownBeyond(lastSeen int64, text string) string {
	if lastSeen == 0 {
		return "unknown"
	}
	return "unknown, last " + text
}

// toneOf returns the CSS class for the state of a link, a topic or a partition.
func toneOf(state string) string {
	switch state {
	case admin.LinkActive, admin.MirrorCopying:
		return "good"
	case admin.MirrorWaiting, admin.MirrorPaused, admin.MirrorStopping, admin.MirrorReversing:
		return "warning"
	case admin.MirrorHalted:
		return "bad"
	}
	return ""
}
