package status

import (
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// isReadOnly reports whether a topic is a mirror of which some partition refuses clients' writes.
func isReadOnly(image *metadata.Image, topic *metadata.Topic) bool {
	if topic.Mirror == nil {
		return false
	}
	for p := range image.PartitionsOf(topic.ID) {
		if p.Mirror.ReadOnly() {
			return true
		}
	}
	return false
}

func (v View) linkSummaries() (summaries []admin.LinkSummary) {
	if v.Image.LinkCount() == 0 {
		return nil
	}
	mirrors := map[string]int{}
	for topic := range v.Image.Topics() {
		if isReadOnly(v.Image, topic) {
			mirrors[topic.Mirror.Link]++
		}
	}
	for l := range v.Image.Links() {
		summaries = append(summaries, admin.LinkSummary{Name: l.Name, State: admin.LinkState(l.Paused, l.Ended), Source: l.Source, Mirrors: mirrors[l.Name]})
	}
	return summaries
}

// link returns a node under /links. It leaves out the credentials, even though they are encrypted.
func (v View) link(l *metadata.Link) (string, admin.Source) {
	source := admin.Folder(admin.Named("topics", each(v.Image.TopicsOfLink(l.Name), v.mirror)))
	source.Data = func() any {
		return object{
			"state": admin.LinkState(l.Paused, l.Ended), "source": l.Source, "source_cluster_id": l.SourceClusterID,
			"topics": l.Topics, "groups": l.Groups, "throttle": l.Throttle, "acls": !l.SkipACLs, "quotas": !l.SkipQuotas,
		}
	}
	return l.Name, source
}

func (v View) mirror(t *metadata.Topic) (string, admin.Source) {
	return t.Name, admin.Source{Data: func() any {
		return object{"source_topic_id": t.Mirror.SourceID.String(), "generation": t.Mirror.Generation, "read_only": isReadOnly(v.Image, t)}
	}}
}
