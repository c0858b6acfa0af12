package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	// metadataWait keeps a silent coordinator from holding up the others' groups.
	metadataWait = 3 * time.Second
	// These are in characters.
	maxNodeText     = 64 << 10
	maxChildPreview = 120
)

type metadataQuery struct {
	Path string `query:"path" maxLength:"32768" doc:"A ZooKeeper path such as /brokers/ids. Group and member IDs in it are escaped as in a URL."`
	ListQuery
}

type metadataNode struct {
	Path     string              `json:"path"`
	Data     json.RawMessage     `json:"data,omitempty" doc:"Absent for a node that only has children."`
	Text     string              `json:"text" doc:"The data, indented and cut at 65,536 characters. It keeps the numbers that JavaScript would round."`
	Children list[metadataChild] `json:"children"`
}

type metadataChild struct {
	Name    string `json:"name"`
	Path    string `json:"path"`
	Preview string `json:"preview" doc:"The first 120 characters of its data."`
}

func (s *server) addMetadataRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/metadata", id: "getMetadata", tag: "Cluster", summary: "Read a node of the metadata tree, with its children",
		description: "This needs DescribeConfigs on the cluster. Under /consumers, the rights on groups apply instead.",
	}, getMetadata)
}

func getMetadata(ctx context.Context, c *operations.Cluster, in *metadataQuery) (metadataNode, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataWait)
	defer cancel()
	at := path.Clean("/" + strings.TrimSpace(in.Path))
	node, missing := c.Ikada.Meta(ctx, at, 1)
	if node == nil || missing != nil && statusOf(missing) == http.StatusForbidden {
		return metadataNode{}, missing
	}
	if silent, found := errors.AsType[*kadm.ShardErrors](missing); found {
		missing = fmt.Errorf("broker %d has not answered: %w", silent.Errs[0].Broker.NodeID, silent.Errs[0].Err)
	}
	if missing != nil {
		missing = fmt.Errorf("some of this is missing: %w", missing)
	}
	var text bytes.Buffer
	_ = json.Indent(&text, node.Data, "", "  ") // It fails only for a node without data.
	children := mapped(node.Children, func(child *admin.Node) metadataChild {
		return metadataChild{child.Name, path.Join(at, child.Name), operations.Cut(string(child.Data), maxChildPreview)}
	})
	name := func(child metadataChild) string { return child.Name }
	listed, err := listOf(in.ListQuery, children, name, orders[metadataChild]{"name": by(name)}, missing)
	return metadataNode{at, node.Data, operations.Cut(text.String(), maxNodeText), listed}, err
}
