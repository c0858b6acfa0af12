package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/jaas"
)

const (
	// jaasKey holds a client's login. In a broker's file it has a prefix, and holds that broker's own login, and for
	// PLAIN the passwords of all users.
	jaasKey        = "sasl.jaas.config"
	jaasUserPrefix = "user_"
)

// jaasUser matches a JAAS setting that may define a user.
var jaasUser = regexp.MustCompile(`[\s"']` + jaasUserPrefix + `\S+\s*=`)

// checkJAAS refuses a broker's JAAS setting that is cut short, and one for PLAIN that cannot be read. Either may have
// lost its users, and PLAIN would then admit the cluster's own.
func (l layer) checkJAAS(key string) error {
	if !strings.HasSuffix(key, jaasKey) || l.values[key] == "" {
		return nil
	}
	row, _ := findRow(key)
	if _, err := jaas.Parse(l.values[key]); errors.Is(err, jaas.ErrUnfinished) || err != nil && row == plainJAAS.setting {
		return fmt.Errorf("invalid setting %s: %w", l.cite(key), err)
	}
	return nil
}

// resolvePlainUsers returns the passwords in a listener's JAAS setting by user, or nil if it has none.
func (s *Settings) resolvePlainUsers(listener string, mechanisms []string) (users map[string]string, err error) {
	own, ownLayers := s.forListener(listener)
	text := plainJAAS.Get(own)
	if !strings.Contains(text, jaasUserPrefix) {
		return nil, nil
	}
	if !slices.Contains(mechanisms, "PLAIN") {
		if o, _ := own.given(plainJAAS.setting); o.depth < ownLayers || mechanisms != nil {
			s.warnf("the users in %s cannot log in, because the listener %s does not offer PLAIN; see %s", own.cite(plainJAAS.setting), listener, saslMechanisms.key())
		}
		return nil, nil
	}
	module, err := jaas.Parse(text)
	if err == nil && module.Class != jaas.PlainLoginModule {
		err = errors.New("its login module must be " + jaas.PlainLoginModule + ", since Ikada runs no Java classes")
	}
	if err != nil {
		return nil, fmt.Errorf("invalid setting %s: %w", own.cite(plainJAAS.setting), err)
	}
	for option, password := range module.Options {
		if name, isUser := strings.CutPrefix(option, jaasUserPrefix); isUser {
			if users == nil {
				users = map[string]string{}
			}
			users[name] = password
		}
	}
	if users != nil {
		s.notef("listener %s admits with PLAIN only the users in its JAAS setting, of whom there are %d", listener, len(users))
	}
	return users, nil
}

// loginOptions returns the options of a client's JAAS setting. A missing semicolon is let pass, because a client whose
// setting is cut short only fails to log in.
func (l layer) loginOptions() (map[string]string, error) {
	if l.values[jaasKey] == "" {
		return nil, nil
	}
	module, err := jaas.Parse(l.values[jaasKey])
	if err != nil && !errors.Is(err, jaas.ErrUnfinished) {
		return nil, fmt.Errorf("invalid setting %s: %w", l.cite(jaasKey), err)
	}
	return module.Options, nil
}
