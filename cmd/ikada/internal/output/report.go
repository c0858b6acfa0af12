package output

import (
	"fmt"
	"io"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// stockTexts rewrites the Kafka client's descriptions of error codes where they mislead, or only repeat
// the code. The client builds them into its errors, so they can be replaced only in the finished text.
var stockTexts = strings.NewReplacer(
	kerr.LeaderNotAvailable.Description, "the partition has no leader; 'ikada cluster health' says why",
	kerr.SaslAuthenticationFailed.Description+": ", "",
	kerr.TopicAuthorizationFailed.Description, "the ACLs do not allow you this on the topic; the brokers' logs name the operation that you need",
	kerr.GroupAuthorizationFailed.Description, "the ACLs do not allow you this on the group; the brokers' logs name the operation that you need",
)

// Report writes an error or a warning, which may quote a broker, each line under the program's name.
// It writes nothing for nil.
func Report(w io.Writer, problem error) {
	if problem == nil {
		return
	}
	for line := range strings.SplitSeq(strings.TrimSpace(stockTexts.Replace(problem.Error())), "\n") {
		if line = strings.TrimSpace(line); line != "" {
			_, _ = fmt.Fprintln(w, "ikada:", Escape(line)) // there is nowhere left to report a failure
		}
	}
}
