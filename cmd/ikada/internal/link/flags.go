package link

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
)

// linkFlags say where a link copies from, and what.
type linkFlags struct {
	cmd                            *cobra.Command
	source, config, topics, groups string
	throttle                       output.Rate
}

func addLinkFlags(cmd *cobra.Command) *linkFlags {
	f := &linkFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.source, "source", "", "`HOST:PORT` of a broker of the source, or several with commas, as this cluster's brokers reach them")
	cmd.Flags().StringVar(&f.config, "source-config", "", "a Kafka client's properties `FILE`, for the source's TLS and login")
	cmd.Flags().StringVar(&f.topics, "topics", "", "copy the topics whose whole names match this `REGEX`")
	cmd.Flags().StringVar(&f.groups, "groups", "", "copy the offsets of the groups whose whole names match this `REGEX`")
	cmd.Flags().Var(&f.throttle, "throttle", "the `RATE` at which each broker may fetch from the source: 50MB, 1GiB, none")
	return f
}

// request has the flags that were given. With needsSource, the file's bootstrap.servers stand in for --source.
func (f *linkFlags) request(name string, needsSource bool) (admin.LinkRequest, error) {
	request, source := admin.LinkRequest{Name: name}, f.source
	if f.config != "" {
		settings, err := config.LoadClient(f.config)
		if err != nil {
			return request, err
		}
		credentials, err := clientauth.Read(settings)
		if err != nil {
			return request, fmt.Errorf("--source-config: %w", err)
		}
		if request.Credentials = &credentials; source == "" && needsSource {
			source = settings.Bootstrap
		}
	}
	request.Source = client.SplitAddresses(source)
	if len(request.Source) == 0 && (needsSource || source != "") {
		return request, errors.New("name the source with --source HOST:PORT, or with bootstrap.servers in --source-config")
	}
	if f.topics != "" {
		request.Topics = &f.topics
	}
	if f.groups != "" {
		request.Groups = &f.groups
	}
	if f.cmd.Flags().Changed("throttle") {
		request.Throttle = new(int64(f.throttle))
	}
	return request, nil
}
