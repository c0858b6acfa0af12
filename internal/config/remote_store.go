package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
)

// ParseRemoteURL checks the URL of an object store, and returns its one spelling. The error does not quote the text,
// which may have a credential in it.
func ParseRemoteURL(text string) (normal string, err error) {
	location, err := storeurl.Parse(text)
	if err != nil {
		return "", err
	}
	return location.String(), nil
}

// remoteKeyPath returns the file with the key for the metadata in a store. It is empty if the broker has none.
func (s *Settings) remoteKeyPath() string {
	return cmp.Or(RemoteKeyFile.Get(s), clusterSecretFile.Get(s))
}

// storeAddressError says what is wrong with the text, if it is given for the store's URL or endpoint.
func storeAddressError(row *setting, text string) (err error) {
	switch {
	case text == "":
	case row == RemoteURL.setting:
		_, err = storeurl.Parse(text)
	case row == RemoteEndpoint.setting:
		_, err = storeurl.ParseEndpoint(text)
	}
	return err
}

// mayHoldStoreKeys reports whether the text is a refused address of a store in which someone may have put the keys.
func mayHoldStoreKeys(row *setting, text string) bool {
	return storeAddressError(row, text) != nil && strings.ContainsAny(strings.Replace(text, "://", "", 1), ":@?#=")
}

// RemoteURLMayHoldKeys reports whether a text that is given as a store's URL must stay out of logs and records.
func RemoteURLMayHoldKeys(text string) bool { return mayHoldStoreKeys(RemoteURL.setting, text) }

// checkRemoteStore refuses the settings of the store that do not fit each other, or the broker's directories.
func (s *Settings) checkRemoteStore() error {
	var errs []error
	hasID, hasSecret, hasFile := RemoteAccessKeyID.Get(s) != "", RemoteSecretAccessKey.Get(s) != "", RemoteSecretAccessKeyFile.Get(s) != ""
	switch {
	case hasSecret && hasFile:
		errs = append(errs, fmt.Errorf("set either %s or %s, and not both", RemoteSecretAccessKey.key(), RemoteSecretAccessKeyFile.key()))
	case hasID && !hasSecret && !hasFile:
		errs = append(errs, fmt.Errorf("%s also needs %s or %s", RemoteAccessKeyID.key(), RemoteSecretAccessKey.key(), RemoteSecretAccessKeyFile.key()))
	case !hasID && hasSecret:
		errs = append(errs, fmt.Errorf("%s also needs %s", RemoteSecretAccessKey.key(), RemoteAccessKeyID.key()))
	case !hasID && hasFile:
		errs = append(errs, fmt.Errorf("%s also needs %s", RemoteSecretAccessKeyFile.key(), RemoteAccessKeyID.key()))
	}
	if strings.HasPrefix(RemoteEndpoint.Get(s), "http:") && RemoteCAFile.Get(s) != "" {
		s.warnf("%s has no effect, because %s has no TLS", RemoteCAFile.key(), s.cite(RemoteEndpoint.setting))
	}
	if RemoteURL.Get(s) == "" {
		return errors.Join(errs...)
	}
	if s.remoteKeyPath() == "" {
		errs = append(errs, fmt.Errorf("%s needs a key that encrypts the metadata in the store: make one with 'ikada cluster secret FILE', "+
			"set %s=FILE, and keep a copy elsewhere, because a restore needs it", s.cite(RemoteURL.setting), RemoteKeyFile.key()))
	}
	if err := s.CheckStoreDir(RemoteURL.Get(s), filepath.Abs); err != nil {
		errs = append(errs, fmt.Errorf("invalid setting %s: %w", s.cite(RemoteURL.setting), err))
	}
	return errors.Join(errs...)
}

// CheckStoreDir refuses the URL of a directory that is in one of the broker's own, or has one in it. The paths are
// compared as resolve returns them, and left out where it fails.
func (s *Settings) CheckStoreDir(url string, resolve func(string) (string, error)) error {
	location, err := storeurl.Parse(url)
	if err != nil || location.Dir == "" {
		return err
	}
	store, storeErr := resolve(location.Dir)
	for _, dir := range append([]string{s.node.MetadataDir}, s.node.LogDirs...) {
		if own, err := resolve(dir); err == nil && storeErr == nil && (isWithin(store, own) || isWithin(own, store)) {
			return fmt.Errorf("the store's directory and the broker's data in %s must not lie inside one another", dir)
		}
	}
	return nil
}
