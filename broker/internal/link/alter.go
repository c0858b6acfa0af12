package link

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// Alter changes, pauses or resumes a link. A new address or login is stored only if it leads to the same source.
func (s *Service) Alter(ctx context.Context, request admin.LinkRequest) error {
	old, err := s.currentLink(ctx, request.Name)
	if err != nil {
		return err
	}
	change := decide.LinkChange{
		Link: refOf(old), Source: request.Source,
		Topics: request.Topics, Groups: request.Groups, Throttle: request.Throttle, Paused: request.Paused,
	}
	link := *old
	link.Topics, link.Groups, link.Throttle = *cmp.Or(request.Topics, &old.Topics), *cmp.Or(request.Groups, &old.Groups), *cmp.Or(request.Throttle, &old.Throttle)
	if request.Source != nil {
		link.Source = request.Source
	}
	if err := checkLink(&link); err != nil {
		return err
	}
	if request.Source != nil || request.Credentials != nil {
		if change.Credentials, err = s.tryConnection(ctx, &link, request.Credentials); err != nil {
			return err
		}
	}
	if request.CopyAgain {
		if change.CopyAgain, err = s.topicsToCopyAgain(ctx, old.Name); err != nil {
			return err
		}
		change.Now = time.Now().UnixMilli()
	}
	return s.Controller.AlterLink(ctx, change)
}

// tryConnection returns the credentials as they are to be stored. For nil it tries the link's present ones.
func (s *Service) tryConnection(ctx context.Context, link *metadata.Link, credentials *clientauth.Credentials) ([]byte, error) {
	if credentials == nil {
		stored, _, err := openCredentials(s.Secrets, link.Credentials)
		if err != nil {
			return nil, refusal(err)
		}
		if stored.HasSecret() { // Otherwise whoever may alter a link could have the password sent to a machine of their own.
			return nil, kafkaerr.New(kerr.InvalidRequest, "the link's login is not sent to a new address; give --source-config again too")
		}
		credentials = &stored
	}
	source, err := s.open(ctx, link, *credentials)
	if err == nil {
		source.Close()
	}
	return link.Credentials, err
}

// Delete removes a link that mirrors nothing any more.
func (s *Service) Delete(ctx context.Context, query admin.LinkQuery) error {
	if _, err := s.currentLink(ctx, query.Name); err != nil {
		return err
	}
	return s.Controller.DeleteLink(ctx, query.Name)
}

// currentLink finds a link in the controller's latest metadata.
func (s *Service) currentLink(ctx context.Context, name string) (*metadata.Link, error) {
	if err := s.Controller.CatchUp(ctx); err != nil {
		return nil, err
	}
	return decide.FindLink(s.Cluster.Image(), decide.LinkRef{Name: name})
}
