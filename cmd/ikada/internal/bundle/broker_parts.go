package bundle

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
)

// brokerParts lists what is read from each broker. The parts that take none of the broker's locks come first, so that
// a broker which hangs still gives those.
func (g *gatherer) brokerParts() []part {
	return []part{
		{"goroutines.txt", diagnostics(admin.DiagnosticsGoroutines)},
		{"log.jsonl", diagnostics(admin.DiagnosticsLog)},
		{"status.json", g.readStatus},
		{"traffic.json", func(ctx context.Context, s source) (any, error) { return whole(s.Ikada.At(s.broker).Traffic(ctx)) }},
		{"settings.json", readBrokerSettings},
		{"log-dirs.json", readLogDirs},
		{"metrics.txt", diagnostics(admin.DiagnosticsMetrics)},
	}
}

// whole is for a result that is worth nothing if there is an error.
func whole[T any](content T, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return content, nil
}

func diagnostics(name string) func(context.Context, source) (any, error) {
	return func(ctx context.Context, s source) (any, error) {
		reply, err := s.Ikada.At(s.broker).Diagnostics(ctx, name)
		if err == nil && reply.Problem != "" {
			return reply.Text, errors.New(reply.Problem)
		}
		return whole(reply.Text, err)
	}
}

// readStatus does not wait for the sizes on the other brokers, which may be dead. log-dirs.json has those.
func (g *gatherer) readStatus(ctx context.Context, s source) (any, error) {
	status, err := s.Ikada.At(s.broker).QuickStatus(ctx)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.statuses[s.broker] = status
	return struct {
		Problems []admin.Problem `json:"problems"`
		admin.Status
	}{status.Problems(), status}, nil
}

func readBrokerSettings(ctx context.Context, s source) (any, error) {
	name := strconv.Itoa(int(s.broker))
	described, err := describeSettings(ctx, s, kmsg.ConfigResourceTypeBroker, []string{name}, true)
	return whole(described[name], err)
}

type logDir struct {
	Path        string    `json:"path"`
	Error       string    `json:"error,omitempty"`
	TotalBytes  int64     `json:"total_bytes"`
	UsableBytes int64     `json:"usable_bytes"`
	Replicas    []replica `json:"replicas"`
}

type replica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Bytes     int64  `json:"bytes"`
	OffsetLag int64  `json:"offset_lag"`
	Future    bool   `json:"future,omitempty"`
}

func readLogDirs(ctx context.Context, s source) (any, error) {
	response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, s.Broker(int(s.broker)))
	if err != nil {
		return nil, err
	}
	dirs := []logDir{}
	for _, d := range response.Dirs {
		dir := logDir{d.Dir, codeName(d.ErrorCode), d.TotalBytes, d.UsableBytes, []replica{}}
		for _, topic := range d.Topics {
			for _, p := range topic.Partitions {
				dir.Replicas = append(dir.Replicas, replica{topic.Topic, p.Partition, p.Size, p.OffsetLag, p.IsFuture})
			}
		}
		dirs = append(dirs, dir)
	}
	return whole(dirs, kerr.ErrorForCode(response.ErrorCode))
}

// codeName is empty for no error.
func codeName(code int16) string {
	if code == 0 {
		return ""
	}
	return kerr.TypedErrorForCode(code).Message
}
