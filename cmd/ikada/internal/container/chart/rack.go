// Package chart has the steps of the Helm chart that the image, which has no shell, could not otherwise take.
package chart

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/internal/keystore"
)

// Rack copies a label of the pod's node into a file, because Kubernetes shows a pod only its own labels.
func Rack() *cobra.Command {
	cmd := &cobra.Command{Use: "rack NODE LABEL ACCOUNT-DIR FILE", Short: "Write a label of a Kubernetes node to a file", Args: cobra.ExactArgs(4)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, label, account, file := args[0], args[1], args[2], args[3]
		labels, err := nodeLabels(cmd.Context(), account, node)
		if err != nil {
			return fmt.Errorf("cannot read node %s from the Kubernetes API: %w", node, err)
		}
		if labels[label] == "" {
			return fmt.Errorf("node %s has no label %s, which racks.nodeLabel names", node, label)
		}
		return os.WriteFile(file, []byte(labels[label]), 0o644)
	}
	return cmd
}

// nodeLabels logs in with the token in the directory account, and trusts the authority that is there.
func nodeLabels(ctx context.Context, account, node string) (map[string]string, error) {
	const timeout, largestNode = 30 * time.Second, 16 << 20
	token, err := os.ReadFile(filepath.Join(account, "token"))
	if err != nil {
		return nil, err
	}
	trust, err := keystore.Stores{Trust: keystore.Store{Files: []string{filepath.Join(account, "ca.crt")}}}.Fill(new(tls.Config))
	if err != nil {
		return nil, err
	}
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+server+"/api/v1/nodes/"+url.PathEscape(node), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := (&http.Client{Timeout: timeout, Transport: &http.Transport{TLSClientConfig: trust}}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers %s; the pod's service account needs the right to get nodes", response.Status)
	}
	var described struct {
		Metadata struct{ Labels map[string]string }
	}
	err = json.NewDecoder(io.LimitReader(response.Body, largestNode)).Decode(&described)
	return described.Metadata.Labels, err
}
