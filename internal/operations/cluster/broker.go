package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// AnswerTimeout is how long a broker may be silent before it counts as not answering.
const AnswerTimeout = 2 * time.Second

// BrokerDetails is a Broker with its listeners and its log directories.
type BrokerDetails struct {
	Broker
	Listeners []Listener `json:"listeners"`
	LogDirs   []LogDir   `json:"log_dirs"`
}

// Listener is one of a broker's listeners, with its advertised address.
type Listener struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// LogDir is one log directory of a broker.
type LogDir struct {
	Path        string `json:"path"`
	State       string `json:"state" enum:"online,failed,missing,full,slow,unknown"`
	Reason      string `json:"reason,omitempty" doc:"Why it is not online."`
	Replicas    *int   `json:"replica_count"`
	Bytes       *int64 `json:"bytes" doc:"The size of its replicas."`
	TotalBytes  *int64 `json:"total_bytes" doc:"The size of its file system."`
	UsableBytes *int64 `json:"usable_bytes" doc:"The free space on its file system."`
}

// DescribeBroker returns one broker, and a warning about what it could not find out.
func DescribeBroker(ctx context.Context, c *operations.Cluster, id int32) (details BrokerDetails, warning, err error) {
	var asking sync.WaitGroup
	var use kadm.DescribedLogDirs
	var useErr error
	// The two requests go side by side, so that a silent broker is waited for only once.
	quick, err := c.Ikada.QuickStatus(ctx)
	if err != nil {
		return details, nil, err
	}
	if b, err := operations.Registered(quick, id); err != nil {
		return details, nil, err
	} else if b.State != operations.Fenced {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
			defer cancel()
			use, useErr = c.Admin.DescribeBrokerLogDirs(ctx, id, nil)
		})
	}
	s, err := c.Ikada.Status(ctx)
	asking.Wait()
	if err != nil {
		return details, nil, err
	}
	b, err := operations.Registered(s, id)
	if err != nil {
		return details, nil, err
	}
	if useErr != nil && answers(b) {
		warning = fmt.Errorf("the use of the log directories is unknown: %w", useErr)
	}
	details = BrokerDetails{Broker: brokerOf(s, b), LogDirs: logDirsOf(b, use)}
	if b.Address != "" {
		details.Listeners = []Listener{{s.Listener, b.Address}}
	}
	for _, l := range b.OtherListeners {
		details.Listeners = append(details.Listeners, Listener(l))
	}
	return details, errors.Join(Doubt(s), warning), nil
}

// logDirsOf adds what a broker says of its directories now to what the metadata has recorded.
func logDirsOf(b admin.Broker, use kadm.DescribedLogDirs) (dirs []LogDir) {
	recorded := slices.Clone(b.LogDirs)
	for _, used := range use.Sorted() {
		if !slices.ContainsFunc(recorded, func(dir admin.LogDir) bool { return dir.Path == used.Dir }) && used.Err == nil {
			recorded = append(recorded, admin.LogDir{Path: used.Dir, State: "online"})
		}
	}
	for _, r := range recorded {
		dir := LogDir{Path: r.Path, State: r.State, Reason: r.Reason}
		if !answers(b) && dir.State == "online" {
			dir.State = "unknown"
		}
		if used, found := use[r.Path]; found && used.Err == nil {
			dir.Replicas, dir.Bytes = new(len(used.Topics.Sorted())), new(used.Size())
			if used.TotalBytes > 0 {
				dir.TotalBytes, dir.UsableBytes = &used.TotalBytes, &used.UsableBytes
			}
		}
		dirs = append(dirs, dir)
	}
	return dirs
}
