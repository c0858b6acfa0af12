package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Sources are where settings come from, weakest first.
type Sources struct {
	File        string            // a properties file, or empty
	Environment []string          // as from os.Environ; IKADA_LOG_DIRS sets log.dirs
	Overrides   map[string]string // flags
}

// BootstrapServerVariable is read by the client commands, and is no broker setting.
const BootstrapServerVariable = environmentPrefix + "BOOTSTRAP_SERVER"

const (
	environmentPrefix = "IKADA_"
	maxFileBytes      = 1 << 20
)

// layers returns the sources strongest first.
func (from Sources) layers() ([]layer, error) {
	overrides := staticLayer("on the command line")
	for _, key := range slices.Sorted(maps.Keys(from.Overrides)) {
		overrides.set(key, from.Overrides[key])
	}
	layers := []layer{overrides, environmentLayer(from.Environment)}
	if from.File == "" {
		return layers, nil
	}
	file, err := fileLayer(from.File)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings in %s: %w", from.File, err)
	}
	return append(layers, file), nil
}

func staticLayer(origin string) layer {
	return layer{source: kmsg.ConfigSourceStaticBrokerConfig, origin: origin, values: map[string]string{}}
}

func (l layer) set(key, value string) {
	l.values[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
}

// Kubernetes describes a service called ikada, or ikada-something, to every pod in variables
// such as IKADA_PORT=tcp://10.0.0.1:9092.
var serviceLink = regexp.MustCompile(`^\w*(_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP)|_PORT=(tcp|udp)://)`)

func environmentLayer(environment []string) layer {
	l := staticLayer("in the environment")
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		if _, given := l.values[clusterID.key()]; variable == "CLUSTER_ID" && !given {
			l.set(clusterID.key(), value)
		}
		key, ours := strings.CutPrefix(variable, environmentPrefix)
		if ours && variable != BootstrapServerVariable && !strings.HasPrefix(variable, ClientVariablePrefix) && !serviceLink.MatchString(entry) {
			l.set(strings.ReplaceAll(key, "_", "."), value)
		}
	}
	return l
}

func fileLayer(path string) (layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return layer{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return layer{}, err
	}
	if len(data) > maxFileBytes {
		return layer{}, fmt.Errorf("the file is larger than %d bytes", maxFileBytes)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return layer{}, errors.New("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8")
	}
	// The parser would end a line that is continued with a backslash between its CR and LF.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return layer{}, err
	}
	l := staticLayer("in " + path)
	for _, key := range parsed.Keys() {
		value, _ := parsed.Get(key)
		if strings.ContainsRune(value, utf8.RuneError) {
			return layer{}, fmt.Errorf("the value of %s is not UTF-8; save the file as UTF-8", quote(key))
		}
		l.set(key, value)
	}
	return l, nil
}
