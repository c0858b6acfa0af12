package httpapi

import (
	"context"
	"regexp"
	"strings"

	"github.com/ikada-io/ikada/internal/operations"
)

// What brokers say about links and backups names the flags of the ikada command. These are the API's words for them,
// with the longer phrases first.
var fieldsOfFlags = strings.NewReplacer(
	"; --topics '.*' --dry-run lists them", "",
	" with --topics '.*'", " by choosing the topics .*",
	" -b names the cluster that gets the copy, and --source the other", " this must be the cluster that gets the copy, and the source the other",
	" check that -b names the cluster that gets the copy, and --source the other", " check that this is the cluster that gets the copy",
	" -b and --source", " the two clusters",
	" --source-config", " the credentials", " --source", " the source", " --topics", " the choice of topics", " --groups", " the choice of groups",
	" --skip-acls", " skip_acls", " --ignore-consumers", " ignore_consumers", " --suffix", " a suffix",
)

// quoted matches a whole command or somebody's name, which must stay as they are.
var quoted = regexp.MustCompile(`'ikada [^']*'|"(?:[^"\\]|\\.)*"`)

// withoutFlags rewrites a broker's sentence for somebody who is not using the command.
func withoutFlags(sentence string) string {
	var text strings.Builder
	sentence, done := " "+sentence, 0 // A flag follows a space, which a topic's name cannot contain.
	for _, quote := range quoted.FindAllStringIndex(sentence, -1) {
		text.WriteString(fieldsOfFlags.Replace(sentence[done:quote[0]]) + sentence[quote[0]:quote[1]])
		done = quote[1]
	}
	return strings.TrimPrefix(text.String()+fieldsOfFlags.Replace(sentence[done:]), " ")
}

// handleWithoutFlags is handle for a route whose errors may name flags.
func handleWithoutFlags[In, Out any](s *server, r route, run func(context.Context, *operations.Cluster, *In) (Out, error)) {
	handle(s, r, func(ctx context.Context, c *operations.Cluster, in *In) (Out, error) {
		out, err := run(ctx, c, in)
		if err != nil {
			problem := problemOf(err)
			return out, Refusal(problem.Status, withoutFlags(problem.Detail))
		}
		return out, nil
	})
}
