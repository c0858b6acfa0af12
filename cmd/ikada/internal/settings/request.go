package settings

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// request is what the arguments ask for.
type request struct {
	edits []settings.Edit
	// shown are the keys to show even if they are not overridden.
	shown []string
}

func parseRequest(args, unset []string) (r request) {
	for _, arg := range args {
		key, value, isEdit := strings.Cut(arg, "=")
		if key = strings.TrimSpace(key); isEdit {
			r.edits = append(r.edits, settings.Edit{Name: key, Value: &value})
		} else {
			r.shown = append(r.shown, key)
		}
	}
	for _, key := range unset {
		key = strings.TrimSpace(key)
		r.edits, r.shown = append(r.edits, settings.Edit{Name: key}), append(r.shown, key)
	}
	return r
}

// Edits returns the changes that a config command's arguments and its --unset ask for.
func Edits(args, unset []string) []settings.Edit { return parseRequest(args, unset).edits }

// changeable is the part of a resource that a request uses.
type changeable interface {
	Read(context.Context) (settings.InForce, error)
	CheckName(settings.InForce, string) error
	Change(context.Context, settings.InForce, []settings.Edit) (after settings.InForce, unread, err error)
}

// apply returns the settings in force afterwards.
func (r request) apply(ctx context.Context, target changeable, warnings io.Writer) (settings.InForce, error) {
	inForce, err := target.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range r.shown {
		if err := target.CheckName(inForce, key); err != nil {
			return nil, fmt.Errorf("%w\n--all shows the settings that it has", err)
		}
	}
	if len(r.edits) == 0 {
		return inForce, nil
	}
	inForce, unread, err := target.Change(ctx, inForce, r.edits)
	if unread != nil {
		output.Report(warnings, client.ExplainClosed(unread))
	}
	return inForce, err
}
