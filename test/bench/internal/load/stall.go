package load

import "context"

// stalledFetches is how many requests a stalled consumer sends.
const stalledFetches = 5

// Stall connects consumers that ask for the largest fetches of a prebuilt load's topic
// and never read a reply. They stay connected while during runs.
func (g *Generator) Stall(ctx context.Context, consumers int, during func() error) error {
	for i := range consumers {
		partition := i % g.spec.Partitions
		wire, err := g.spec.dial(ctx, g.layout.leaders[partition])
		if err != nil {
			return err
		}
		defer wire.close()
		for range stalledFetches {
			if err := wire.send(newFetch(g.topic, map[int32]int64{int32(partition): 0}, fetchBytes)); err != nil {
				return err
			}
		}
	}
	return during()
}
