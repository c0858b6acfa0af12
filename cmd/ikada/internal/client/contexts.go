package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/homedir"
)

// This file decides whether a named context applies. A context is used whole or not at all, so that its credentials
// go only to its own addresses. What is typed outranks the environment, and that outranks the current context. Two
// sources of one rank that each name a cluster are refused, since either may be the one that is meant.

// Choice says which context applies, and why.
type Choice struct {
	// Name is empty if none does.
	Name string
	// Implicit means that nothing but `ikada context use` has chosen it.
	Implicit bool
	// Overruled says why the current context does not apply, if that is because of a variable. It is nil otherwise.
	Overruled error
}

// explain names the context in an error that comes from its values, which the user has not typed.
func (c Choice) explain(err error) error {
	if _, other := errors.AsType[otherClusterError](err); c.Name == "" || other {
		return err
	}
	return fmt.Errorf("context %q: %w", c.Name, err)
}

// Choose returns the context of a command that has no connection flags.
func Choose() (Choice, error) {
	choice, _, err := new(Flags).choose()
	return choice, err
}

// choose returns a nil context if none applies. It leaves the file unread when a flag names the cluster, so that
// a broken file is never in the way of -b.
func (f *Flags) choose() (Choice, contextfile.Context, error) {
	if f.context != "" {
		if f.bootstrap+f.security.file != "" {
			return Choice{}, nil, errors.New("--context cannot go with -b or --command-config, since its credentials are only for its own addresses; leave one out")
		}
		return named(f.context, "")
	}
	if f.bootstrap != "" {
		return Choice{}, nil, nil
	}
	name, nameSet := os.LookupEnv(config.ContextVariable)
	variable := f.clusterVariable()
	switch {
	case nameSet && strings.TrimSpace(name) == "":
		return Choice{}, nil, fmt.Errorf("$%s is empty; give it a value, remove it, or name the cluster with --context or -b", config.ContextVariable)
	case nameSet && variable != "":
		return Choice{}, nil, fmt.Errorf("$%s and $%s are both set, and may name different clusters; remove one, or name the cluster with --context or -b",
			config.ContextVariable, variable)
	case nameSet:
		return named(strings.TrimSpace(name), "$"+config.ContextVariable+": ")
	}
	file, err := contextfile.Load()
	switch {
	case variable != "" && err == nil && file.Current != "":
		return Choice{Overruled: fmt.Errorf("$%s is set, so the current context %q is not used", variable, file.Current)}, nil, nil
	case variable != "":
		return Choice{}, nil, nil
	case err != nil || file.Current == "":
		return Choice{}, nil, err
	}
	saved, err := file.Get(file.Current)
	if err != nil {
		err = fmt.Errorf("the current %w", err)
	}
	return Choice{Name: file.Current, Implicit: true}, saved, err
}

// clusterVariable returns the name of a variable that chooses a cluster without a context, if one is set.
func (f *Flags) clusterVariable() string {
	if _, set := os.LookupEnv(config.BootstrapServerVariable); set {
		return config.BootstrapServerVariable
	}
	if _, set := os.LookupEnv(fileVariable); set && f.security.file == "" {
		return fileVariable
	}
	return ""
}

func named(name, origin string) (Choice, contextfile.Context, error) {
	file, err := contextfile.Load()
	if err != nil {
		return Choice{}, nil, err
	}
	saved, err := file.Get(name)
	if err != nil {
		return Choice{}, nil, fmt.Errorf("%s%w", origin, err)
	}
	return Choice{Name: name}, saved, nil
}

// resolveContext puts the typed flags on top of a context. Of the variables, only the password counts, and only for
// a user who has none.
func (f *Flags) resolveContext(saved contextfile.Context) (list string, c config.Client, err error) {
	own, typed := security{password: saved[contextfile.PasswordKey]}, f.security
	for i, field := range own.fields() {
		if *field = saved[securityFlags[i]]; slices.Contains(contextfile.PathKeys, securityFlags[i]) {
			if *field, err = homedir.Expand(*field); err != nil {
				return "", c, err
			}
		}
	}
	if own.file != "" {
		if c, err = config.LoadClient(own.file); err != nil {
			return "", c, err
		}
	}
	if list = cmp.Or(saved[contextfile.BootstrapKey], c.Bootstrap); strings.TrimSpace(list) == "" {
		return "", c, errors.New("a context needs an address, from -b or from bootstrap.servers in the file of --command-config")
	}
	// The password belongs to one user, and to one identity provider.
	if replaces(typed.user, cmp.Or(own.user, c.User)) || replaces(typed.tokenURL, cmp.Or(own.tokenURL, c.Tokens.URL)) {
		own.password, own.passwordFile, c.Password = "", "", ""
	}
	s, environment := typed.over(own), securityFromEnvironment()
	if user := cmp.Or(s.user, c.User); user != "" && s.password+s.passwordFile+c.Password == "" && !replaces(environment.user, user) {
		s.password, s.passwordFile = environment.password, environment.passwordFile
	}
	err = s.apply(&c)
	return list, c, err
}

func replaces(given, other string) bool { return given != "" && given != other }

// AsContext returns the connection flags that were typed, with their paths as they were typed.
func (f *Flags) AsContext() contextfile.Context {
	saved := contextfile.Context{}
	for i, field := range f.security.fields() {
		if *field != "" {
			saved[securityFlags[i]] = *field
		}
	}
	if f.bootstrap != "" {
		saved[contextfile.BootstrapKey] = f.bootstrap
	}
	return saved
}

// FinishContext checks that a context's files can be read and that its values fit together. It then makes its paths
// absolute. That comes second, because an error would show an absolute path, which may be a misplaced password.
func FinishContext(saved contextfile.Context) error {
	if _, _, err := new(Flags).resolveContext(saved); err != nil && !errors.Is(err, ErrNoPassword) {
		return err
	}
	for _, key := range contextfile.PathKeys {
		if saved[key] == "" {
			continue
		}
		path, err := filepath.Abs(saved[key])
		if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") {
			return fmt.Errorf("--%s must name an ordinary file, since a context keeps only the name", key)
		}
		saved[key] = path
	}
	return nil
}

// Identify connects with a context, whatever cluster it expects, and returns the ID of the one that answers.
func (f *Flags) Identify(ctx context.Context, saved contextfile.Context) (clusterID string, err error) {
	list, access, err := new(Flags).resolveContext(saved)
	if err != nil {
		return "", err
	}
	trial := Flags{Timeout: f.Timeout, resolved: &connection{seeds: SplitAddresses(list), access: access}}
	err = trial.Run(ctx, func(_ context.Context, c *Client) error {
		clusterID = c.Target.ClusterID
		return nil
	})
	return clusterID, err
}

// CompleteContext offers the names of the contexts to the shell.
func CompleteContext(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	file, _ := contextfile.Load() // Without the file there is nothing to offer, and no place for an error.
	return slices.DeleteFunc(file.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) || slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
}
