package link

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// selection reports whether a name has been chosen.
type selection func(name string) bool

// selections returns what a link copies.
func selections(link *metadata.Link) (topics, groups selection, err error) {
	if topics, err = pattern.Selecting("--topics", link.Topics); err == nil {
		groups, err = pattern.Selecting("--groups", link.Groups)
	}
	return topics, groups, err
}

// chooseTopics returns those of a link's topics that an expression selects. It fails if that is given and selects none.
func chooseTopics(image *metadata.Image, link, expression string) (topics []*metadata.Topic, err error) {
	chosen, err := pattern.Selecting("--topics", expression)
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
