package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file deals with a secret's line that lacks its =, so that the secret has become a part of the key.

// otherSecretKeys hold secrets, and are not in the table.
var otherSecretKeys = []string{
	jaasKey, inlineSecretKey, "cluster.remote.secret.key", "sasl.password", "client.secret", "private.key.passphrase", "param.password",
	"password.encoder.secret", "password.encoder.old.secret", "delegation.token.secret.key", "delegation.token.master.key",
}

// secretInKey returns the part of an unknown key that is the name of a secret setting, if more follows it.
func secretInKey(key string) (name string, found bool) {
	if row, _ := findRow(key); row != nil || strings.HasPrefix(key, inlineSecretKey+".") { // A cluster's secret has no dot.
		return "", false
	}
	names := slices.Clone(otherSecretKeys)
	for _, row := range table {
		if row.secret() {
			names = append(names, row.key())
		}
	}
	end := len(key)
	for _, name := range names {
		if at := strings.Index("."+key, "."+name); at >= 0 {
			end = min(end, at+len(name))
		}
	}
	return key[:end], end < len(key)
}

// dropKeysWithSecrets removes such keys from the file and the flags before anything can show them.
func (s *Settings) dropKeysWithSecrets() error {
	var errs []error
	for _, depth := range []int{fromFlags, fromFile} {
		l := &s.layers[depth]
		for _, key := range l.keys() {
			name, found := secretInKey(key)
			if !found {
				continue
			}
			problem := fmt.Sprintf("an unknown setting (%s) begins with %s, and the rest is not shown; is the = after that name missing?", l.sourceOf(key), quote(name))
			if relevanceOf(key, l.values[key]) == security {
				errs = append(errs, errors.New(problem))
			} else {
				s.warnf("%s It is ignored", problem)
				s.ignore(name+"...", l.sourceOf(key), "unknown; the = may be missing")
			}
			delete(l.values, key)
		}
		l.repeated = slices.DeleteFunc(l.repeated, func(line Ignored) bool {
			_, found := secretInKey(line.Name)
			return found
		})
	}
	return errors.Join(errs...)
}
