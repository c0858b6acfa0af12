package config

import (
	"errors"
	"fmt"
)

// ErrNoAdminPassword matches the refusal of a first administrator who cannot be created.
var ErrNoAdminPassword = errors.New("set cluster.admin.password.file or cluster.admin.password, " +
	"or name a user who logs in with a certificate in super.users instead")

// FirstAdministrator returns the user to create in a cluster that has no users. The name is empty if
// none is configured.
func (s *Settings) FirstAdministrator() (name, password string, err error) {
	if path := adminPasswordFile.Get(s); path != "" {
		password, err = ReadPassword(adminPasswordFile.key(), path)
		return adminUser.Get(s), password, err
	}
	if password = adminPassword.Get(s); password == "" && adminUser.Get(s) != "" {
		return "", "", fmt.Errorf("%s has no password, and the cluster has no users: %w", s.cite(adminUser.setting), ErrNoAdminPassword)
	}
	return adminUser.Get(s), password, nil
}

func (s *Settings) checkAdministrator() error {
	text, file := adminPassword.Get(s) != "", adminPasswordFile.Get(s) != ""
	switch {
	case text && file:
		return fmt.Errorf("give %s or %s, not both", s.cite(adminPassword.setting), s.cite(adminPasswordFile.setting))
	case text && adminUser.Get(s) == "":
		return fmt.Errorf("%s needs %s", s.cite(adminPassword.setting), adminUser.key())
	case file && adminUser.Get(s) == "":
		return fmt.Errorf("%s needs %s", s.cite(adminPasswordFile.setting), adminUser.key())
	case !text && !file && adminUser.Get(s) != "":
		s.notef("%s has no password here, so this broker starts only in a cluster that has users", s.cite(adminUser.setting))
	}
	return nil
}
