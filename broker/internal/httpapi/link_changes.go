package httpapi

import (
	"context"
	"crypto/rand"
	"hash/fnv"
	"net/http"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/links"
)

const (
	// sourceTimeout is for a request that looks at all of a link's source.
	sourceTimeout = 2 * time.Minute
	// maxLinkBody has room for the most certificates and keys that a link stores.
	maxLinkBody = 2 << 20
)

// LinkSettings are what can be changed once a link exists. It is exported so that huma sees it when it is embedded.
type LinkSettings struct {
	Credentials *links.Credentials `json:"credentials,omitempty" doc:"Replaces all earlier ones. They are stored encrypted, and never shown."`
	Topics      *string            `json:"topics,omitempty" doc:"A regular expression for whole names. If it is empty, all are copied."`
	Groups      *string            `json:"groups,omitempty" doc:"Like topics, for the groups whose offsets are copied."`
	Throttle    *rate              `json:"throttle,omitempty" doc:"The bytes per second at which each broker may fetch from the source: a number, or a text such as 50 MB. 0 and none are no limit."`
}

func (s LinkSettings) request(name string, source []string) (request admin.LinkRequest, err error) {
	request = admin.LinkRequest{Name: name, Source: mapped(source, strings.TrimSpace), Topics: s.Topics, Groups: s.Groups}
	if s.Throttle != nil {
		throttle, err := s.Throttle.parse()
		if err != nil {
			return request, err
		}
		request.Throttle = &throttle
	}
	request.Credentials, err = s.Credentials.Checked()
	return request, err
}

type newLink struct {
	Name   string   `json:"name"`
	Source []string `json:"source" minItems:"1" doc:"HOST:PORT of some of the source's brokers, as this cluster's brokers reach them."`
	LinkSettings
	SkipACLs   bool `json:"skip_acls,omitempty"`
	SkipQuotas bool `json:"skip_quotas,omitempty"`
}

type linkChange struct {
	Source []string `json:"source,omitempty" minItems:"1" doc:"If the link has a password or a key, the credentials must be given again too."`
	LinkSettings
}

type linkChangeRequest struct {
	LinkPath
	Body linkChange
}

type linkName struct {
	Name string `json:"name"`
}

type deletedLink struct {
	Name       string   `json:"name"`
	Unresolved []string `json:"unresolved" doc:"The link's problems and what it left out, which nothing will report again."`
}

type comparisonChoice struct {
	Topics string `json:"topics,omitempty" doc:"A regular expression for whole names."`
	Job    string `json:"job,omitempty" maxLength:"100" doc:"That of the last response. Without it, a new comparison starts."`
}

type comparisonRequest struct {
	LinkPath
	Body comparisonChoice
}

type comparison struct {
	Job string `json:"job"`
	admin.Verification
}

// addLinkChanges treats a preview and a comparison as changes, because they too make the brokers connect to another machine.
func (s *server) addLinkChanges() {
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links", id: "createLink", tag: linksTag, summary: "Start to mirror another cluster",
		status: http.StatusCreated, timeout: sourceTimeout, long: true, maxBody: maxLinkBody,
	}, createLink(false))
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links/preview", id: "previewLink", tag: linksTag, summary: "Show what a new link would copy, and what it would not",
		description: "The brokers connect to the source, so a read-only port refuses this too.", timeout: sourceTimeout, long: true, maxBody: maxLinkBody,
	}, createLink(true))
	handleWithoutFlags(s, route{
		method: http.MethodPatch, path: "/links/{link}", id: "alterLink", tag: linksTag, summary: "Change a link's addresses, login, throttle or choice of topics",
		description: "A new address or login is tried first, and must lead to the same cluster.", maxBody: maxLinkBody,
	}, alterLink)
	handle(s, route{method: http.MethodPost, path: "/links/{link}/pause", id: "pauseLink", tag: linksTag, summary: "Stop copying for now"}, setPaused(true))
	handle(s, route{
		method: http.MethodPost, path: "/links/{link}/resume", id: "resumeLink", tag: linksTag, summary: "Go on copying, and let halted partitions try again",
	}, setPaused(false))
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links/{link}/verify", id: "verifyLink", tag: linksTag, summary: "Compare a link's records, settings and offsets with its source",
		description: "Repeat the request on any broker, with the job of its response, until it is done. A comparison that nobody asks about for a minute ends.",
		timeout:     sourceTimeout, long: true,
	}, verifyLink)
	handle(s, route{
		method: http.MethodDelete, path: "/links/{link}", id: "deleteLink", tag: linksTag, summary: "Forget a link that has been promoted or failed over",
	}, func(ctx context.Context, c *operations.Cluster, in *LinkPath) (deletedLink, error) {
		unresolved, err := links.Delete(ctx, c, in.Link)
		return deletedLink{in.Link, linkSentences(unresolved)}, err
	})
}

// linkSentences prepares what a broker has said about a link for a response.
func linkSentences(all []string) []string { return operations.CutEach(mapped(all, withoutFlags)) }

func createLink(dryRun bool) func(context.Context, *operations.Cluster, *struct{ Body newLink }) (links.Plan, error) {
	return func(ctx context.Context, c *operations.Cluster, in *struct{ Body newLink }) (links.Plan, error) {
		request, err := in.Body.request(in.Body.Name, in.Body.Source)
		if err != nil {
			return links.Plan{}, err
		}
		request.SkipACLs, request.SkipQuotas, request.DryRun = in.Body.SkipACLs, in.Body.SkipQuotas, dryRun
		plan, err := c.Ikada.CreateLink(ctx, request)
		plan.LeftOut = mapped(plan.LeftOut, withoutFlags)
		return links.PlanOf(plan), err
	}
}

func alterLink(ctx context.Context, c *operations.Cluster, in *linkChangeRequest) (linkName, error) {
	if in.Body.Source == nil && in.Body.LinkSettings == (LinkSettings{}) {
		return linkName{}, operations.Invalid("say what to change: source, credentials, topics, groups or throttle")
	}
	request, err := in.Body.request(in.Link, in.Body.Source)
	if err != nil {
		return linkName{}, err
	}
	return linkName{in.Link}, c.Ikada.AlterLink(ctx, request)
}

func setPaused(paused bool) func(context.Context, *operations.Cluster, *LinkPath) (linkName, error) {
	return func(ctx context.Context, c *operations.Cluster, in *LinkPath) (linkName, error) {
		return linkName{in.Link}, c.Ikada.AlterLink(ctx, admin.LinkRequest{Name: in.Link, Paused: &paused})
	}
}

func verifyLink(ctx context.Context, c *operations.Cluster, in *comparisonRequest) (comparison, error) {
	job := in.Body.Job
	if job == "" {
		job = rand.Text()
	}
	// The topics are part of the brokers' number for the job, so that a request with other topics never gets this one's result.
	number := fnv.New64a()
	_, _ = number.Write([]byte(job + " " + in.Body.Topics))
	result, err := c.Ikada.VerifyLink(ctx, admin.VerifyRequest{Name: in.Link, Topics: in.Body.Topics, Job: number.Sum64()})
	result.Differences = linkSentences(result.Differences)
	return comparison{job, result}, err
}
