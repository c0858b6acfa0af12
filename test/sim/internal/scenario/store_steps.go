//go:build sim

package scenario

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// This file has what the scenarios with an object store share.

// quietFor is how long an idle cluster must make no request. It is several times the usual backup interval.
const quietFor = 20 * time.Second

var storeScenarios = map[string]func(*world.World){
	"store-tiers":                     func(w *world.World) { playTiering(w, (*nemesis).strikeTiering) },
	"store-is-ahead-after-a-recovery": func(w *world.World) { playTiering(w, (*nemesis).recoverBehindStore) },
	"store-is-ahead-after-a-loss":     restoreAfterLoss,
	"store-is-restored":               func(w *world.World) { playRestore(w, false) },
	"store-serves-a-drill":            func(w *world.World) { playRestore(w, true) },
}

var storeFaults = []fault{
	troubling("store-down", world.StoreTrouble{Share: 1, Refuse: true}),
	troubling("store-hangs", world.StoreTrouble{Share: 1, Hang: true}),
	troubling("store-throttles", world.StoreTrouble{Share: 0.4, Refuse: true}),
	troubling("store-is-slow", world.StoreTrouble{Share: 0.7, Delay: 2 * time.Second}),
	troubling("store-loses-answers", world.StoreTrouble{Share: 0.4, LoseAnswer: true}),
	troubling("store-acts-late", world.StoreTrouble{Share: 0.3, Late: 15 * time.Second}),
	troubling("store-cuts-downloads", world.StoreTrouble{Share: 0.5, Short: true}),
	troubling("store-damages-downloads", world.StoreTrouble{Share: 0.5, Damage: true}),
}

func troubling(name string, trouble world.StoreTrouble) fault {
	return fault{name, func(n *nemesis) {
		machines := world.OneOf(n.World, n.Members(), n.victims())
		n.strike("for %v", machines)
		n.lasts(n.ImpairStores(trouble, machines...))
		n.Note("the fault %s ends for %v", name, machines)
	}}
}

// drawStorePlan is drawPlan for a cluster with a store, which purges a deleted topic at once.
func drawStorePlan(w *world.World) world.Plan {
	plan := drawPlan(w)
	plan.Level, plan.Store = version.MaxLevel, w.NewStore()
	plan.Settings["cluster.remote.interval.ms"] = world.OneOf(w, "1000", "1000", "4000", "20000")
	plan.Settings["cluster.remote.deleted.retention.ms"] = "0"
	return plan
}

// drawTiering returns the settings of a topic whose records leave the brokers within seconds.
func drawTiering(w *world.World) map[string]string {
	configs := map[string]string{"remote.storage.enable": "true", "segment.ms": world.OneOf(w, "500", "2000"), "segment.bytes": world.OneOf(w, "2048", "8192")}
	if w.Chance(0.5) {
		configs["local.retention.ms"] = world.OneOf(w, "1", "3000")
	} else {
		configs["local.retention.bytes"] = world.OneOf(w, "1", "2000")
	}
	return configs
}

func backUp(ctx context.Context, w *world.World) error {
	_, err := w.Operator.Ikada.BackUpNow(ctx)
	return err
}

// requireSoundStore follows the end of all clients and faults. It requires `backup verify` to find nothing, a sweep to
// leave just what is needed, and the idle cluster to make no request.
func requireSoundStore(w *world.World) {
	store := w.Plan.Store
	w.Operator.Insist("back up", func(ctx context.Context) error { return backUp(ctx, w) })
	verifyBackup(w)
	awaitQuiet(w)
	w.Operator.Insist("sweep the store", func(ctx context.Context) error {
		_, err := w.Operator.Ikada.SweepBackup(ctx)
		return err
	})
	store.RequireExact()
	awaitQuiet(w)
	w.AwaitWhole()
}

func verifyBackup(w *world.World) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*world.HealWithin)
	defer cancel()
	for check := (admin.BackupCheck{}); ; {
		page, err := w.Operator.Ikada.VerifyBackup(ctx, check)
		w.Require(err == nil && len(page.Faults) == 0, "backup verify fails", "%v, with the faults %+v", err, page.Faults)
		if check.Cursor = page.Cursor; len(page.Cursor) == 0 {
			return
		}
	}
}

// awaitQuiet allows for retention and compaction, which go on for a while after the last write.
func awaitQuiet(w *world.World) {
	store := w.Plan.Store
	seen, since := store.Requests, time.Now()
	w.Await("an idle cluster makes requests to its store", 2*world.HealWithin, func() string {
		if store.Requests != seen || store.UnderWay > 0 {
			seen, since = store.Requests, time.Now()
		}
		if time.Since(since) < quietFor {
			return fmt.Sprintf("the last one is %v old", time.Since(since))
		}
		return ""
	})
}
