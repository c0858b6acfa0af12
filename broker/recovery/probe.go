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
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const (
	probeTimeout = 2 * time.Second
	// electionTime is enough for a quorum to notice that its controller is gone, and elect another.
	electionTime = 4 * time.Second
	probePause   = 100 * time.Millisecond
)

// probeRunningBrokers returns the cluster's brokers that answer at a seed or a saved address. It fails
// if one of them is the controller, or becomes it within electionTime: that cluster has a quorum, and
// a recovery would make it discard its metadata.
func probeRunningBrokers(ctx context.Context, environment env.Env, cluster string, saved map[metadata.NodeID]string, node config.Node,
) (running []peer.Identity, err error) {
	authenticator, err := peer.NewAuthenticator(environment.FS, node.SecretFile, true)
	if err != nil {
		return nil, err
	}
	addresses := slices.Concat(node.Seeds, slices.Collect(maps.Values(saved)))
	for deadline := time.Now().Add(electionTime); ; {
		answers, err := probeOnce(ctx, environment.Network, authenticator, cluster, addresses)
		running = append(running, answers...)
		if err != nil || len(answers) == 0 || time.Now().After(deadline) || !notify.Sleep(ctx, probePause, nil) {
			return running, cmp.Or(err, ctx.Err())
		}
	}
}

// probeOnce probes all the addresses at once, and returns the cluster's brokers that answer.
func probeOnce(ctx context.Context, network env.Network, authenticator peer.Authenticator, cluster string, addresses []string) (answers []peer.Identity, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls errgroup.Group
	for _, address := range addresses {
		calls.Go(func() error {
			other, reply, err := peer.ProbeAnonymously(ctx, network, authenticator, address)
			if errors.Is(err, peer.ErrSecret) {
				return fmt.Errorf("a broker is running at %s, and may be the controller, but cannot be asked because %w; "+
					"give this command that broker's secret with --secret-file, or stop that broker", address, peer.ErrSecret)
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
			if reply.IsController {
				return fmt.Errorf("the cluster has a controller, at %s, and needs no recovery; start this broker with --join %[1]s", other.Address)
			}
			mu.Lock()
			defer mu.Unlock()
			answers = append(answers, other)
			return nil
		})
	}
	err = calls.Wait()
	return answers, err
}
