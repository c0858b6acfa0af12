package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/homedir"
)

// providersKey lists the names of Kafka's config providers. The keys below it give each one's class and parameters.
const providersKey = "config.providers"

func isProviderKey(key string) bool {
	return key == providersKey || strings.HasPrefix(key, providersKey+".")
}

// The providers that are built in, by the names that they have unless config.providers gives others.
const (
	envProvider       = "env"
	fileProvider      = "file"
	directoryProvider = "directory"
)

var providerClasses = map[string]string{
	"org.apache.kafka.common.config.provider.EnvVarConfigProvider":    envProvider,
	"org.apache.kafka.common.config.provider.FileConfigProvider":      fileProvider,
	"org.apache.kafka.common.config.provider.DirectoryConfigProvider": directoryProvider,
}

// provider looks up what follows its name in a placeholder.
type provider func(reference string) (string, error)

// newProviders returns the providers by name. The strongest layer that has a key decides it.
func newProviders(layers []layer, environment []string) (map[string]provider, error) {
	keys := map[string]string{}
	for _, l := range slices.Backward(layers) {
		for key, value := range l.values {
			if isProviderKey(key) {
				keys[key] = value
			}
		}
	}
	// take removes a key, so that those which remain are the ones that mean nothing.
	take := func(key string) string {
		defer delete(keys, key)
		return keys[key]
	}
	names, _, _ := listOf(anyText).parse(strings.ToLower(take(providersKey)))
	if names == nil {
		names = []string{envProvider, fileProvider, directoryProvider}
	}
	providers := map[string]provider{}
	for _, name := range names {
		prefix := providersKey + "." + name + "."
		class := cmp.Or(take(prefix+"class"), name)
		var err error
		switch cmp.Or(providerClasses[class], class) {
		case envProvider:
			providers[name], err = newEnvProvider(environment, take(prefix+"param.allowlist.pattern"))
		case fileProvider:
			providers[name], err = newPathProvider(take(prefix+"param.allowed.paths"), propertyOfFile)
		case directoryProvider:
			providers[name], err = newPathProvider(take(prefix+"param.allowed.paths"), fileOfDirectory)
		default:
			err = fmt.Errorf("%sclass must be EnvVarConfigProvider, FileConfigProvider or DirectoryConfigProvider, "+
				"after org.apache.kafka.common.config.provider.; Ikada has no other providers", prefix)
		}
		if err != nil {
			return nil, fmt.Errorf("invalid config provider %s: %w", quote(name), err)
		}
	}
	if len(keys) > 0 {
		return nil, fmt.Errorf("%s is neither the class nor a parameter of a provider in %s, which has %s; "+
			"the parameters are param.allowlist.pattern and param.allowed.paths", quote(layer{values: keys}.keys()[0]), providersKey, sentence(names, "and"))
	}
	return providers, nil
}

// newEnvProvider resolves NAME from the given environment, or else from that of the process.
func newEnvProvider(environment []string, allowlist string) (provider, error) {
	allowed, err := regexp.Compile(`^(?:` + cmp.Or(allowlist, ".*") + `)$`)
	if err != nil {
		return nil, fmt.Errorf("param.allowlist.pattern: %w", err)
	}
	return func(name string) (string, error) {
		if !allowed.MatchString(name) {
			return "", fmt.Errorf("the variable %s does not match the provider's allowlist.pattern", quote(name))
		}
		for _, entry := range slices.Backward(slices.Concat(os.Environ(), environment)) {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				return value, nil
			}
		}
		return "", fmt.Errorf("the variable %s is not set", quote(name))
	}, nil
}

// newPathProvider resolves PATH:KEY with read, if PATH is at or below one of allowedPaths or there are none.
func newPathProvider(allowedPaths string, read func(path, key string) (string, error)) (provider, error) {
	allowed, _, ok := listOf(directory.where("", filepath.IsAbs)).parse(allowedPaths)
	if !ok {
		return nil, errors.New("param.allowed.paths must be absolute paths, with commas between them")
	}
	return func(reference string) (string, error) {
		path, key, found := strings.Cut(reference, ":")
		if !found || path == "" || key == "" {
			return "", errors.New("it must have the form ${PROVIDER:PATH:KEY}")
		}
		path, err := homedir.Expand(path)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return "", err
		}
		if allowed != nil && !slices.ContainsFunc(allowed, func(dir string) bool { return isWithin(path, dir) }) {
			return "", fmt.Errorf("%s is outside the provider's allowed.paths", path)
		}
		return read(path, key)
	}, nil
}

// isWithin says whether an absolute path is dir or lies below it.
func isWithin(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func propertyOfFile(path, key string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	parsed, err := parseProperties(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	value, found := parsed.Get(key)
	if !found {
		return "", fmt.Errorf("%s has no key %s", path, quote(key))
	}
	return value, nil
}

func fileOfDirectory(dir, name string) (string, error) {
	if name != filepath.Base(name) {
		return "", fmt.Errorf("%s is not the name of a file directly in %s", quote(name), dir)
	}
	return readText(filepath.Join(dir, name))
}
