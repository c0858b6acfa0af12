package link

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// selection reports whether a name has been chosen.
type selection func(name string) bool

// wildcardOrList finds 'orders*' and 'a,b', which are valid expressions that would silently miss what they are meant for.
var (
	wildcardOrList  = regexp.MustCompile(`^\*|(^|[^\\])[[:alnum:]_-]\*|,[^\]]`)
	repetitionCount = regexp.MustCompile(`\{\d+,\d*\}`)
)

// selecting compiles the value of a flag. An empty one chooses every name.
func selecting(flag, expression string) (selection, error) {
	if expression == "" {
		return func(string) bool { return true }, nil
	}
	if wildcardOrList.MatchString(repetitionCount.ReplaceAllString(expression, "")) {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "%s %.200q is invalid: it looks like a wildcard or a list, but is read as a regular expression "+
			"for whole names; write 'orders.*' for a prefix and 'orders|payments' for several, or 'a[b]*' and 'a[,]b' if those are meant", flag, expression)
	}
	compiled, err := pattern.CompileFullMatch(expression)
	if err != nil {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "%s %.200q is invalid: %v", flag, expression, err)
	}
	return compiled.MatchString, nil
}

// selections returns what a link copies.
func selections(link *metadata.Link) (topics, groups selection, err error) {
	if topics, err = selecting("--topics", link.Topics); err == nil {
		groups, err = selecting("--groups", link.Groups)
	}
	return topics, groups, err
}

// chooseTopics returns those of a link's topics that an expression selects. It fails if that is given and selects none.
func chooseTopics(image *metadata.Image, link, expression string) (topics []*metadata.Topic, err error) {
	chosen, err := selecting("--topics", expression)
	if err != nil {
		return nil, err
	}
	for topic := range image.TopicsOfLink(link) {
		if chosen(topic.Name) {
			topics = append(topics, topic)
		}
	}
	if expression != "" && topics == nil {
		return nil, errNoMatch(expression, "of link "+link)
	}
	return topics, nil
}

func errNoMatch(expression, where string) error {
	return kafkaerr.New(kerr.InvalidRequest, "no topic %s matches --topics %.200q, which is a regular expression for whole names, "+
		"such as 'orders.*' or 'orders|payments'", where, expression)
}
