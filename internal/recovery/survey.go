package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const (
	surveyTimeout = 2 * time.Second
	// electionTime is enough for a quorum to notice that its controller is gone, and elect another.
	electionTime = 4 * time.Second
	surveyPause  = 100 * time.Millisecond
)

// standing is what a recovery must not fall behind.
type standing struct{ generation, level int32 }

func (s standing) or(other standing) standing {
	return standing{max(s.generation, other.generation), max(s.level, other.level)}
}

// survey gives the highest standing among the cluster's brokers that answer. It fails if one of
// them is a controller or soon becomes one, since a recovery would have that cluster throw its
// metadata away.
func survey(ctx context.Context, cluster string, saved map[metadata.NodeID]string, node config.Node) (highest standing, err error) {
	guard, err := peer.NewGuard(node.SecretFile, true)
	if err != nil {
		return highest, err
	}
	addresses := slices.Concat(node.Seeds, slices.Collect(maps.Values(saved)))
	for deadline := time.Now().Add(electionTime); ; {
		answers, err := askAll(ctx, guard, cluster, addresses)
		for _, answer := range answers {
			highest = highest.or(answer)
		}
		if err != nil || len(answers) == 0 || time.Now().After(deadline) || !notify.Sleep(ctx, surveyPause, nil) {
			return highest, cmp.Or(err, ctx.Err())
		}
	}
}

func askAll(ctx context.Context, guard peer.Guard, cluster string, addresses []string) (answers []standing, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls errgroup.Group
	for _, address := range addresses {
		calls.Go(func() error {
			other, reply, err := peer.Inspect(ctx, guard, address)
			if errors.Is(err, peer.ErrSecret) {
				return fmt.Errorf("a broker is running, and may be the controller: %w", err)
			}
			if refusal, refused := errors.AsType[*peer.RefusedError](err); refused {
				other = refusal.By
			}
			if other.Cluster != cluster {
				return nil
			}
			if err != nil {
				return fmt.Errorf("a broker is running at %s, and may be the controller: %w", address, err)
			}
			if reply.Leads {
				return fmt.Errorf("the cluster has a controller, at %s, and needs no recovery; start this broker with --join %[1]s", other.Address)
			}
			mu.Lock()
			defer mu.Unlock()
			answers = append(answers, standing{other.Generation.Number, other.Levels.InForce})
			return nil
		})
	}
	err = calls.Wait()
	return answers, err
}
