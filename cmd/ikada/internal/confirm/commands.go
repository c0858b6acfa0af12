package confirm

import (
	"context"
	"os"
	"slices"
)

// rules says what every command does, by its path. A test fails for a command that it does not list.
var rules = withHarmless(map[string]rule{
	"topic delete": destroys(topicsLost),
	"topic trim":   destroys(says("These records are deleted for good.")).previewed(always),
	"topic alter":  destroys(alterationLoss),
	"topic repair": destroys(says("The batches that are sound on no replica are given up for good. Without --accept-loss the command shows them.")).
		onlyWith("accept-loss"),
	"topic config":   destroys(topicSettingsLoss).only(editsSettings),
	"broker config":  destroys(brokerSettingsLoss).only(editsSettings),
	"cluster config": destroys(clusterSettingsLoss).only(editsSettings),

	"group delete":         destroys(groupsLost),
	"group seek":           destroys(says(offsetsReplaced)).previewed(always),
	"group offsets import": destroys(says(offsetsReplaced)).previewed(readsNoPipe),
	"group offsets delete": destroys(says("These offsets are deleted, so the group's consumers start where their auto.offset.reset says.")).previewed(always),
	"txn abort":            destroys(transactionLost),

	"user set":     destroys(passwordLost),
	"user delete":  destroys(usersLost),
	"acl delete":   destroys(aclsLost),
	"quota delete": destroys(quotaLost),

	"elect":                    destroys(uncleanElectionLoss).onlyWith("unclean"),
	"broker decommission":      destroys(decommissionLoss).only(func(c call) bool { return !c.is("cancel") }),
	"broker remove":            destroys(removalLoss),
	"cluster roll":             destroys(says("Brokers are restarted even where that takes partitions or the controller offline.")).onlyWith("accept-downtime"),
	"cluster upgrade finalize": destroys(finalizationLoss),
	"cluster recover":          destroys(says("This broker becomes the only voter, and later changes to the metadata are lost.")).previewed(always).locally(),
	"log forget-dir":           destroys(directoryLost).locally(),

	"link delete":   destroys(aboutLink("It is forgotten with its source's login, and can no longer be reversed.")),
	"link promote":  destroys(aboutLink("Copying ends for good once the mirrors have every record, and they take writes.")),
	"link failover": destroys(aboutLink("Copying ends at once and for good. Records that have not been copied stay at the source, and open transactions are aborted.")),
	"link reverse": destroys(aboutLink("The topics here turn read-only at once. Their records that the other cluster lacks are saved to files, " +
		"and then removed.")),

	"consume":       rule{changes: true}.only(func(c call) bool { return c.flag("group") != "" }),
	"backup verify": rule{changes: true}.onlyWith("repair"),
})

// changing lists the commands that alter a cluster and lose nothing.
var changing = []string{
	"acl allow", "acl deny", "backup now", "backup sweep", "broker dirs empty", "broker dirs move", "broker loggers",
	"cluster rebalance", "cluster restore", "group config", "link alter", "link create", "link pause", "link resume",
	"produce", "quota set", "reassign cancel", "reassign start", "topic create",
}

// others lists the commands that only read a cluster, that run brokers, or that keep the user's own files.
var others = []string{
	"acl list", "audit", "backup status", "broker dirs list", "broker list",
	"cluster bundle", "cluster health", "cluster secret", "cluster status", "cluster upgrade status", "config check",
	"context delete", "context list", "context set", "context show", "context use", "dev",
	"group describe", "group list", "group offsets export", "link describe", "link list", "link verify", "log dump", "log verify",
	"meta backup", "meta get", "meta ls", "meta tree", "meta watch", "quota list", "reassign export", "reassign list", "serve",
	"topic describe", "topic list", "txn describe", "txn hung", "txn list", "txn producers", "user list", "version",
}

const offsetsReplaced = "The old offsets are replaced, so the group skips records or reads them again."

func withHarmless(table map[string]rule) map[string]rule {
	for _, path := range slices.Concat(changing, others) {
		table[path] = rule{changes: slices.Contains(changing, path)}
	}
	return table
}

func destroys(loss func(context.Context, call) ([]string, error)) rule {
	return rule{changes: true, loss: loss}
}

func (r rule) only(when func(call) bool) rule {
	r.when = when
	return r
}

func (r rule) onlyWith(flag string) rule { return r.only(func(c call) bool { return c.is(flag) }) }

func (r rule) previewed(when func(call) bool) rule {
	r.preview = when
	return r
}

func (r rule) locally() rule {
	r.local = true
	return r
}

func always(call) bool { return true }

// readsNoPipe reports whether the file that follows the command's first argument can be read twice, once for a preview.
func readsNoPipe(c call) bool {
	return !slices.ContainsFunc(c.args[1:], func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && !info.Mode().IsRegular()
	})
}

// onlyShows reports whether a command that can change a cluster leaves it alone in this call.
func (r rule) onlyShows(c call) bool {
	return c.isDryRun() || r.loss == nil && r.when != nil && !r.when(c) || c.cmd.Flags().Lookup("unset") != nil && !editsSettings(c)
}
