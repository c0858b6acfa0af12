package link

import (
	"cmp"
	"context"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const maxSeeds = 100

// Create checks a new link's source and, unless the request is a dry run, creates the link and its first topics.
func (s *Service) Create(ctx context.Context, request admin.LinkRequest) (plan admin.LinkPlan, err error) {
	if err := s.Controller.CatchUp(ctx); err != nil {
		return plan, err
	}
	if err := decide.CheckNewLink(s.Cluster.Image(), request.Name); err != nil {
		return plan, err
	}
	link := s.newLink(request)
	source, err := s.open(ctx, link, *cmp.Or(request.Credentials, &clientauth.Credentials{}))
	if err != nil {
		return plan, err
	}
	defer source.Close()
	surveyed := &survey{link: link, image: s.Cluster.Image(), source: source}
	if plan, err = surveyed.plan(ctx, request.DryRun); err != nil {
		return plan, refusal(err)
	}
	if link.Topics != "" && len(plan.Topics) == 0 {
		plan.LeftOut = append(plan.LeftOut, errNoMatch(link.Topics, "that can be mirrored at present").Error())
	} else if len(plan.Topics) == 0 {
		plan.LeftOut = append(plan.LeftOut, "the source has no topic that can be mirrored at present; check that -b names the cluster that gets the copy, and --source the other")
	}
	if s.exposes(surveyed, plan.ACLs > 0) {
		const exposure = "the source protects its topics with ACLs, which are off here, so any client of this cluster could read the mirrors; " +
			"set authorizer.class.name=standard on every broker, or accept that with --skip-acls"
		if plan.LeftOut = append(plan.LeftOut, exposure); !request.DryRun {
			return plan, kafkaerr.New(kerr.SecurityDisabled, exposure)
		}
	}
	if request.DryRun {
		return plan, nil
	}
	if err := s.Controller.CreateLink(ctx, *link); err != nil {
		return plan, err
	}
	s.Logger.Info("created a link", zap.String("link", link.Name), zap.Strings("source", link.Source))
	// The controller does the same, but the topics then exist by the time that the command ends.
	if r, err := s.awaitUsableRunner(ctx, link.Name); err == nil {
		plan.LeftOut = shorten(append(plan.LeftOut, r.syncTopics(ctx).problems...))
	}
	return plan, nil
}

// exposes reports whether a source has ACLs, which this cluster does not enforce.
func (s *Service) exposes(surveyed *survey, foundACLs bool) bool {
	enabled, _, _ := s.Settings.Authorization()
	return !enabled && (foundACLs || surveyed.aclsHidden)
}

func (s *Service) newLink(request admin.LinkRequest) *metadata.Link {
	return &metadata.Link{
		Name: request.Name, ID: s.Env.Rand.Uint64() | 1<<63, Source: request.Source, SkipACLs: request.SkipACLs, SkipQuotas: request.SkipQuotas,
		Topics: *cmp.Or(request.Topics, new("")), Groups: *cmp.Or(request.Groups, new("")), Throttle: *cmp.Or(request.Throttle, new(int64)),
	}
}

// refusal gives an error from the source a code of its own, since the source's would be taken for this cluster's.
func refusal(err error) error { return kafkaerr.New(kerr.InvalidRequest, "%v", err) }

func checkLink(link *metadata.Link) error {
	if len(link.Source) == 0 || len(link.Source) > maxSeeds {
		return kafkaerr.New(kerr.InvalidRequest, "--source lists 1 to %d addresses", maxSeeds)
	}
	for _, address := range link.Source {
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || len(host) > 255 {
			return kafkaerr.New(kerr.InvalidRequest, "each address of --source has the form HOST:PORT")
		}
	}
	if link.Throttle < 0 {
		return kafkaerr.New(kerr.InvalidRequest, "a throttle cannot be negative")
	}
	_, _, err := selections(link)
	return err
}

// open checks a link that is not stored yet, and connects to its source. It fills in the link's Credentials and SourceClusterID.
func (s *Service) open(ctx context.Context, link *metadata.Link, credentials clientauth.Credentials) (_ *source, err error) {
	if err := checkLink(link); err != nil {
		return nil, err
	}
	if link.Credentials, err = sealCredentials(s.Secrets, credentials); err != nil {
		return nil, err
	}
	source, err := newSource(s.Env.Network, link, credentials)
	if err != nil {
		return nil, refusal(err)
	}
	response, err := source.metadata(ctx, []string{})
	if err == nil && *response.ClusterID == s.Cluster.Image().Cluster().ID {
		err = kafkaerr.New(kerr.InvalidRequest, "the source has this cluster's own ID; -b names the cluster that gets the copy, and --source the other one")
	}
	if err != nil {
		source.Close()
		return nil, refusal(err)
	}
	link.SourceClusterID, source.clusterID = *response.ClusterID, *response.ClusterID
	return source, nil
}
